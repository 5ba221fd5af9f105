"""What forecasting tools call their columns. Supporting another tool is one more rule here."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...settings.load_options import Stamp

# Names are compared by `name_key`, and listed with spaces between them.
COMMON_NAMES = {
    "target_time": "timestamp datetime date time ds ts targetdate targetdatetime targettimestamp "
    "validtime deliverytime timeutc timestamputc datetimeutc",
    "series": "uniqueid itemid seriesid seriesname",
    "actual": "y ytrue actuals observed observation obs measured truth truevalue actualvalue",
    "known_at": "asof",
    "lower": "lo low lb lwr lowerbound lowerlimit ylower pilower lowerpi meancilower",
    "upper": "hi high ub upr upperbound upperlimit yupper piupper upperpi meanciupper",
    "level": "confidencelevel nominallevel nominalcoverage",
    "quantile": "quantilelevel",
    "sample": "sampleid member memberid ensemblemember draw realization",
    "model": "modelid modelname",
    "horizon": "leadtime",
    "issued_at": "cutoff issuetime issuedate issued",
    "point": "pointforecast yhat ypred forecast pred prediction predictions predicted mean",
    "correction": "correctionid",
}
# The target time where no column has a common name for it.
PERIOD_START = re.compile(r"(period|interval)(start|beginning)(date|time)?(utc)?")
PERIOD_END = re.compile(r"(period|interval|hour)end(ing)?(date|time)?(utc)?")
CALENDAR_UNIT = re.compile(r"day|(year)?(week|month|quarter)|year")
# A hub's columns that say what is measured. They are the first part of a series' name.
TARGET_GROUPS = ("target", "target_type")


@dataclass(frozen=True)
class Layout:
    """One tool's way of naming columns, and the defaults that go with its output."""

    name: str
    markers: tuple[str, ...]  # patterns that must all occur in the keys, joined by spaces
    names: Mapping[str, str] = field(default_factory=dict)  # by role; the first one present counts
    series: str = ""  # all that are present make up the series
    groups: str = ""  # kept as groups without being asked for
    decoys: str = ""  # named like bounds, but none
    usual_level: str = "0.9"
    level_hint: str = "these are 90% intervals"  # "Add the usual level if ..."
    actuals_alone: bool = False  # it is not the layout of a table with forecasts
    time_comes_first: bool = False  # in the first column, whatever its name
    counts_steps: bool = False  # a series without dates is numbered 1, 2, 3
    is_hub: bool = False  # rows have an output type, and the file or its folder names the model
    timezone: str | None = None
    unit: str | None = None
    period: str | None = None
    stamps: Stamp = "start"
    nowcasts: bool = False


ELIA_HORIZONS = {
    "mostrecent": "most-recent",
    "dayahead11h": "day-ahead-11h",
    "dayahead11am": "day-ahead-11h",
    "dayahead": "day-ahead",
    "dayahead6pm": "day-ahead",
    "weekahead": "week-ahead",
}
ELIA_BOUND = rf"(?P<horizon>{'|'.join(ELIA_HORIZONS)})(?:confidence|p)(?P<quantile>[19]0)"
_LONG_FORM = {"quantile": "outputtypeid quantilelevel", "value": "predicted prediction"}
_HUB_SERIES = "target target_type location age_group"

# The first whose markers match is used.
LAYOUTS = (
    Layout(
        "hubverse",
        ("targetenddate|outputtypeid|oraclevalue",),
        {
            **_LONG_FORM,
            "target_time": "targetenddate targetdate date",
            "issued_at": "referencedate origindate forecastdate",
            "actual": "oraclevalue observation observed",
        },
        series=_HUB_SERIES,
        groups="reference_date origin_date forecast_date target_end_date",
        is_hub=True,
        period="1w",
        stamps="end",
        nowcasts=True,
    ),
    Layout("long quantiles", ("quantile|quantilelevel",), _LONG_FORM),
    Layout("long samples", ("sampleid",), _LONG_FORM),
    Layout(
        "Elia",
        (ELIA_BOUND,),
        {"actual": "measured measuredupscaled totalload"},
        series="offshore_onshore region grid_connection_type",
        timezone="Europe/Brussels",
        unit="MW",
    ),
    Layout(
        "Prophet",
        ("yhatlower|yhatupper",),
        {"target_time": "ds", "lower": "yhatlower", "upper": "yhatupper", "point": "yhat"},
        usual_level="0.8",
        level_hint="these are Prophet's default intervals",
    ),
    Layout(
        "BigQuery",
        ("predictioninterval(lower|upper)bound",),
        {
            "target_time": "forecasttimestamp timeseriestimestamp",
            "lower": "predictionintervallowerbound",
            "upper": "predictionintervalupperbound",
            "point": "forecastvalue",
            "scale": "standarderror",
        },
        usual_level="0.95",
        level_hint="these are BigQuery's default intervals",
    ),
    Layout(
        "statsmodels",
        ("obsci(lower|upper)",),
        {"lower": "obscilower", "upper": "obsciupper"},
        decoys="meancilower meanciupper",  # they bound the mean, not the outcome
        usual_level="0.95",
        level_hint="these are statsmodels' default intervals",
    ),
    Layout(
        "skforecast",
        (r"level (fold )?pred (lowerbound|[pq]\d+)",),
        series="level",
        usual_level="0.8",
        level_hint="these are 80% intervals and level holds series ids, as skforecast writes it",
    ),
    Layout("Amazon Forecast", ("itemid", "targetvalue"), {"actual": "targetvalue"}),
    Layout("AutoGluon", ("itemid",), {"target_time": "timestamp", "actual": "target"}),
    Layout("R forecast", (r"(lo|lower)\d+",), time_comes_first=True, counts_steps=True),
    Layout("Nixtla", (r"uniqueid|\w+lo\d+",), {"target_time": "ds"}, counts_steps=True),
    Layout("prices", ("open", "(adj)?close(last)?|last|settle"), decoys="low high"),
    Layout(
        "hub target data",
        ("date", "location", "observation|value"),
        {"actual": "observation value"},
        series=_HUB_SERIES,
        actuals_alone=True,
    ),
)
NAMED_COLUMNS = Layout("named columns", ())
_UNIT = re.compile(r"(.+?)\s*[(\[]([^\d()\[\]]+)[)\]]")


def layout_of(header: Sequence[str]) -> Layout:
    keys = " ".join(map(name_key, header))
    return next(
        layout
        for layout in (*LAYOUTS, NAMED_COLUMNS)
        if all(re.search(rf"\b(?:{marker})\b", keys) for marker in layout.markers)
    )


def split_unit(name: str) -> tuple[str, str | None]:
    """A name and its unit: "actual (MW)" is the column "actual", in MW."""
    name = unicodedata.normalize("NFKC", name).strip()
    match = _UNIT.fullmatch(name[:200])
    return (match[1], match[2].strip()) if match else (name, None)


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """A name without its letter case, spaces, punctuation and unit."""
    return re.sub(r"[\W_]", "", split_unit(name)[0].casefold())
