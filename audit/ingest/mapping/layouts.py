"""What forecasting tools call their columns. Supporting another tool is one more rule here."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from ...settings.load_options import ROLES, Stamp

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
    "model": "modelid modelname",
    "horizon": "leadtime",
    "issued_at": "cutoff issuetime issuedate issued",
    "point": "pointforecast yhat ypred forecast pred prediction predictions predicted mean",
    "correction": "correctionid",
}


@dataclass(frozen=True)
class Layout:
    """One tool's way of naming columns, and the defaults that go with its output."""

    name: str
    marker: str  # a pattern that one column's key must match
    names: Mapping[str, str] = field(default_factory=dict)  # by role; the first one present counts
    series: str = ""  # all that are present make up the series
    groups: str = ""  # kept as groups without being asked for
    unit_column: str = ""  # the part of the series that says what is measured
    level_hint: str = "--set level=0.9 if these are 90% intervals"
    time_comes_first: bool = False  # in the first column, whatever its name
    counts_steps: bool = False  # a series without dates is numbered 1, 2, 3
    model_in_path: bool = False  # the file or its folder is named after the model
    timezone: str | None = None
    unit: str | None = None
    period: str | None = None
    stamps: Stamp = "start"
    nowcasts: bool = False


_ELIA_HORIZONS = {
    "mostrecent": "most-recent",
    "dayahead11h": "day-ahead-11h",
    "dayahead11am": "day-ahead-11h",
    "dayahead": "day-ahead",
    "dayahead6pm": "day-ahead",
    "weekahead": "week-ahead",
}
_ELIA = rf"(?P<horizon>{'|'.join(_ELIA_HORIZONS)})(?:confidence|p)(?P<quantile>[19]0)"
_LONG_FORM = {"quantile": "outputtypeid quantilelevel", "value": "predicted prediction"}

# The first whose marker matches is used.
LAYOUTS = (
    Layout(
        "hubverse",
        "targetenddate|outputtypeid|oraclevalue",
        {
            **_LONG_FORM,
            "target_time": "targetenddate targetdate date",
            "issued_at": "referencedate origindate forecastdate",
            "actual": "oraclevalue observation observed",
        },
        series="target target_type location age_group",
        groups="reference_date origin_date forecast_date target_end_date",
        unit_column="target targettype",
        model_in_path=True,
        period="1w",
        stamps="end",
        nowcasts=True,
    ),
    Layout("long quantiles", "quantile|quantilelevel", _LONG_FORM),
    Layout(
        "Elia",
        _ELIA,
        {"actual": "measured measuredupscaled totalload"},
        series="offshore_onshore region grid_connection_type",
        timezone="Europe/Brussels",
        unit="MW",
    ),
    Layout(
        "Prophet",
        "yhatlower|yhatupper",
        {"target_time": "ds", "lower": "yhatlower", "upper": "yhatupper", "point": "yhat"},
        level_hint="--set level=0.8 if these are Prophet's default intervals",
    ),
    Layout(
        "BigQuery",
        "predictioninterval(lower|upper)bound",
        {
            "target_time": "forecasttimestamp timeseriestimestamp",
            "lower": "predictionintervallowerbound",
            "upper": "predictionintervalupperbound",
            "point": "forecastvalue",
            "scale": "standarderror",
        },
        level_hint="--set level=0.95 if these are BigQuery's default intervals",
    ),
    Layout("AutoGluon", "itemid", {"target_time": "timestamp", "actual": "target"}),
    Layout("R forecast", r"(lo|lower)\d+", time_comes_first=True, counts_steps=True),
    Layout("Nixtla", r"uniqueid|.+lo\d+", {"target_time": "ds"}, counts_steps=True),
    Layout("named columns", ".*"),
)

# Columns whose name holds their quantile or level. The first rule that matches counts.
# In the rules, # stands for a number and ~ for a separator.
_BOUND_RULES = [
    re.compile(pattern.replace("#", r"\d{1,3}(?:[._,]\d+)?").replace("~", "[-_. ]"), re.I | re.A)
    for pattern in (
        r"(?:(?P<model>.+)~)?(?P<side>lo|hi|low|high|lower|upper)~?\(?(?P<level>#) ?%?\)?",
        r"(?P<level>#) ?%?~?(?P<side>lower|upper)",
        r"(?:(?P<prefix>.+)~)?poe~?(?P<exceeded>#)",
        r"(?P<exceeded>#) ?%?~?poe",
        r"(?P<model>.+)(?:-q-|[-_]ql)(?P<quantile>#)",
        r"(?:(?P<prefix>.+?)~)??(?:(?P<p>p)|q|quantile|percentile)~?(?P<quantile>#)",
        r"x?(?P<quantile>0[.,]\d+)",
        r"(?P<quantile>#) ?(?P<percent>%)",
    )
]
_UNIT = re.compile(r"(.+?)\s*[(\[]([^\d()\[\]]+)[)\]]")


@dataclass(frozen=True)
class BoundName:
    """What a column's name says, such as "the lower end of ARIMA's 90% band"."""

    number: float
    side: str | None = None  # with a side, the number is a level; else it is a quantile
    exceeded: bool = False  # the number is a probability of exceedance: POE10 is the quantile 0.9
    percent: bool = False
    letter_p: bool = False  # written as P10, which some mean as POE10
    prefix: str = ""  # what is forecast, as in load_q5
    model: str | None = None
    horizon: str | None = None

    @property
    def point_keys(self) -> list[str]:
        """The keys that the column of its point forecast may have."""
        if self.model:
            return [name_key(self.model)]
        return [f"{key}forecast" for key, name in _ELIA_HORIZONS.items() if name == self.horizon]


def split_unit(name: str) -> tuple[str, str | None]:
    """A name and its unit: "actual (MW)" is the column "actual", in MW."""
    name = unicodedata.normalize("NFKC", name).strip()
    match = _UNIT.fullmatch(name[:200])
    return (match[1], match[2].strip()) if match else (name, None)


@lru_cache(maxsize=8192)
def name_key(name: str) -> str:
    """A name without its letter case, spaces, punctuation and unit."""
    return re.sub(r"[\W_]", "", split_unit(name)[0].casefold())


@lru_cache(maxsize=8192)
def parse_bound_name(name: str) -> BoundName | None:
    if match := re.fullmatch(_ELIA, name_key(name)):
        return BoundName(float(match["quantile"]), horizon=_ELIA_HORIZONS[match["horizon"]])
    bare = split_unit(name)[0][:200]
    match = next(filter(None, (rule.fullmatch(bare) for rule in _BOUND_RULES)), None)
    if not match:
        return None
    parts = match.groupdict()
    digits = parts.get("level") or parts.get("exceeded") or parts["quantile"]
    per_mille = digits in ("005", "025", "975", "995")
    return BoundName(
        float(re.sub("[_,]", ".", digits)) / (10 if per_mille else 1),
        side=parts.get("side") and ("lower" if parts["side"][0] in "lL" else "upper"),
        exceeded="exceeded" in parts,
        percent="percent" in parts or per_mille,
        letter_p=bool(parts.get("p")),
        prefix=parts.get("prefix") or "",
        model=parts.get("model"),
    )


_KNOWN = {
    *map(name_key, ROLES),
    *" ".join(COMMON_NAMES.values()).split(),
    *" ".join(names for layout in LAYOUTS for names in layout.names.values()).split(),
}


def is_known_name(name: str) -> bool:
    """Whether a cell looks like a header's. A bare number does not, as rows are full of them."""
    key = name_key(name)
    return key in _KNOWN or (not key.isdigit() and parse_bound_name(name) is not None)
