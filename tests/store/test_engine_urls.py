from urllib.parse import quote

import pytest

from covaudit.errors import InputError
from covaudit.ingest.sql.connection import Database
from covaudit.store.engine import Store


@pytest.mark.parametrize("opened", [Store, lambda url: Database(url, table="bands")])
@pytest.mark.parametrize("password", ["x@hunter2", "x@hunter2?y", "x@hunter2/y?z=1", "x@y:hunter2"])
def test_no_part_of_a_password_passes_for_the_host(opened, password):
    url = "postgresql://analyst@site:{}@127.0.0.1/logs"
    with pytest.raises(InputError, match="%40") as refusal:
        opened(url.format(password))
    assert "hunter2" not in str(refusal.value)
    name = opened(url.format(quote(password, safe=""))).name
    assert "@127.0.0.1/logs" in name
    assert "hunter2" not in name
