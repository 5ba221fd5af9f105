import pytest
from audited_in_place import BothWays
from reading import UserDatabase


@pytest.fixture
def lake(postgres):
    return UserDatabase(postgres.new_database())


@pytest.fixture
def both_ways(lake, tmp_path, clock):
    """Saves a frame as the table `log`, and syncs it in place."""

    def make(frame=None, *, sync=True, **entry):
        if frame is not None:
            lake.save(frame)
        both = BothWays(tmp_path, lake.url, clock, **entry)
        if sync:
            both.sync()
        return both

    return make
