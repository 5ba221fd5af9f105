"""Every interface offers every load option, and they all refuse the same values."""

import re
from dataclasses import fields
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from logs import hourly_log
from serving import client_of

from covaudit.errors import InputError
from covaudit.settings.load_options import LoadOptions
from covaudit.settings.sources import SourceSettings

NAMES = {field.name for field in fields(LoadOptions)}


def flags_in(text):
    return {flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", text)}


@pytest.mark.parametrize(
    ("command", "absent"), [(["ingest"], set()), (["corrections", "apply"], {"strict", "revise"})]
)
def test_the_commands_offer_each_option(cli, command, absent):
    assert NAMES - flags_in(cli(*command, "--help").out) == absent


def test_sources_offer_each_option_but_those_of_files():
    assert NAMES - SourceSettings.model_fields.keys() == {"sheet", "encoding"}


@pytest.mark.parametrize("path", ["/forecasts", "/actuals"])
def test_the_http_routes_offer_each_option(sqlite_audit, path):
    paths = client_of(sqlite_audit).get("/api/v1/openapi.json").json()["paths"]
    (route,) = (route for name, route in paths.items() if name.endswith(path))
    assert {parameter["name"] for parameter in route["post"]["parameters"]} == NAMES | {"dry_run"}


def test_the_data_page_offers_each_option(open_page, tmp_path):
    app = open_page(tmp_path / "new.db", "data")
    log = hourly_log(1).to_csv(index=False).encode()
    app.file_uploader[0].set_value(("log.csv", log, "text/csv")).run()
    boxes = (*app.text_input, *app.selectbox, *app.multiselect, *app.checkbox)
    assert {box.key.split(".")[-2] for box in boxes if (box.key or "").count(".") > 1} >= NAMES


def test_python_values_are_brought_to_plain_ones():
    options = LoadOptions.parse(
        map=None, set={"level": 0.9}, group="area", timezone=ZoneInfo("Asia/Tokyo"), utc=np.True_
    )
    assert options == LoadOptions(
        set={"level": "0.9"}, group=("area",), timezone="Asia/Tokyo", utc=True
    )
    assert LoadOptions.parse(group=iter(["a", "b"])).with_groups("b", "c").group == ("a", "b", "c")


def test_stamps_stands_for_both_kinds_unless_one_is_given():
    options = LoadOptions.parse(stamps="end", actual_stamps="start")
    assert (options.forecast_stamps, options.actual_stamps) == ("end", "start")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"stamps": "middle"}, "start or end, not its 'middle'"),
        ({"decimal": ";"}, "The decimal mark is . or , and not ';'"),
        ({"date_order": "ymd"}, "dmy or mdy, and not 'ymd'"),
        ({"timezone": "Mars/Olympus"}, "is not a time zone. Use a name"),
        ({"period": "often"}, "'often' is not a"),
        ({"map": ["actual=mw"]}, "--map: Input should be a valid dictionary"),
        ({"time_zone": "UTC"}, "time_zone is not an option. Options: map, set, group, .*timezone"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(given, message):
    with pytest.raises(InputError, match=message):
        LoadOptions.parse(**given)


def test_a_wrong_zone_in_a_source_is_refused_only_when_that_source_is_read():
    entry = SourceSettings(name="log", url="sqlite:///log.db", table="log", timezone="Mars/Olympus")
    with pytest.raises(InputError, match="not a time zone"):
        entry.options  # noqa: B018
