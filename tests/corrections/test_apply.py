"""A Brisbane series whose files hold UTC stamps without an offset. Brisbane is UTC+10 all year."""

import numpy as np
import pandas as pd
import pytest

import covaudit
from covaudit.errors import InputError
from covaudit.settings.load_options import Interface, LoadOptions


def forecasts(first_day, days):
    stamps = pd.date_range(first_day, periods=24 * days, freq="h")
    return pd.DataFrame({"target_time": stamps, "lower": 90.0, "upper": 110.0, "level": 0.9})


@pytest.fixture
def brisbane(cli):
    """Each actual is 2 over its band, but 40 at 17:00 local, and those are cqr's margins."""
    log = forecasts("2024-01-01", 30)
    log["actual"] = np.where(log.target_time.dt.hour == 7, 150.0, 112.0)
    log.to_csv("log.csv", index=False)
    forecasts("2024-02-01", 1).to_csv("new.csv", index=False)
    assert cli("ingest", "log.csv", "--timezone", "Australia/Brisbane", "--utc").code == 0
    assert cli("corrections", "propose", "--method", "cqr", "--by", "hour").code == 0
    assert cli("corrections", "approve", 1).code == 0


@pytest.mark.usefixtures("brisbane")
def test_utc_stamps_get_the_correction_of_their_local_hour(cli):
    assert cli("corrections", "apply", "new.csv", "--utc", "--out", "served.csv").code == 0
    served = pd.read_csv("served.csv")
    assert served.served_upper.tolist() == [112] * 7 + [150] + [112] * 16
    assert served.served_lower.tolist() == [88] * 7 + [50] + [88] * 16
    assert served.target_time[7].replace(" ", "T") == "2024-02-01T17:00:00+10:00"


@pytest.mark.usefixtures("brisbane")
def test_python_reads_stamps_as_a_load_with_the_same_options_would():
    new = forecasts("2024-02-01", 1)
    with covaudit.open() as audit:
        as_utc = audit.apply_corrections(new, utc=True, timezone="Australia/Brisbane")
        as_remembered = audit.apply_corrections(new)
        as_local = audit.apply_corrections(new, local=True)
        with pytest.raises(InputError, match="in Australia/Brisbane, not in UTC"):
            audit.apply_corrections(new, timezone="UTC")
    widest = [served.served_upper.idxmax() for served in (as_utc, as_remembered, as_local)]
    assert widest == [7, 7, 17]


@pytest.mark.usefixtures("brisbane")
def test_stamps_that_the_series_has_at_the_end_of_their_hour_are_read_so(cli):
    assert cli("series", "set", "default", "--stamps", "end").code == 0
    with covaudit.open() as audit:
        served = audit.apply_corrections(forecasts("2024-02-01", 1))
    # The rule's 17:00 local is 07:00 to 08:00 UTC.
    assert served.served_upper.idxmax() == 8


def test_apply_offers_every_option_of_ingest_but_those_about_storing(cli):
    shown = cli("corrections", "apply", "--help").out
    flags = [option.flag for option in LoadOptions.offered(Interface.INGEST)]
    assert [flag for flag in flags if flag not in shown] == ["--revise", "--strict"]
