"""Negated columns, codes for no value and lone quantiles, in place as in a load."""

import pytest
from audited_in_place import assert_same
from logs import hourly_log, only

from covaudit.errors import InputError
from covaudit.ingest.mapping import bands


def quantile_log():
    log = hourly_log(2, misses=[3]).drop(columns=["level", "lower", "upper"])
    return log.assign(p0=80.0, p10=90.0, p90=110.0, p99=125.0, p100=130.0)


def test_negated_columns_and_codes(both_ways):
    log = hourly_log(1, misses=[3], var=110.0).drop(columns=["lower", "upper"])
    log.loc[5, "actual"] = -9999
    mapping = {"actual": "-actual", "lower": "-var", "upper": "var"}
    figures = only(both_ways(log, map=mapping, missing=[-9999]).assert_alike())
    assert (figures.n, figures.below, figures.pending) == (23, 1, 1)


def test_lone_quantiles(both_ways):
    both = both_ways(quantile_log())
    assert both.audit.coverage().covered.tolist() == [47, 48]
    assert_same(both.audit.quantiles(), both.loaded().quantiles())


def test_a_quantile_at_the_level_of_a_band(both_ways):
    both = both_ways(quantile_log().assign(p80=105.0))
    assert both.audit.tracks().model.tolist().count("default (upper)") == 1
    assert_same(both.audit.coverage(), both.loaded().coverage())


def test_a_quantile_that_was_synced_without_a_track_gets_one(both_ways, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(bands, "one_sided_quantiles", lambda logged: {})
        both = both_ways(quantile_log().drop(columns=["p0", "p100"]))
    both.sync()
    assert both.audit.tracks().level.tolist() == [0.8, 0.99]
    assert_same(both.audit.compare(), both.loaded().compare())


def test_members_are_refused(both_ways):
    with pytest.raises(InputError, match="members or a distribution"):
        both_ways(quantile_log(), members="p*")
