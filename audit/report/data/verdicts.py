"""What each track delivered, and then whether chance could explain it.

Turning a hit of the period into a miss never improves either answer.
"""

import pandas as pd

from ... import frames
from ...array_types import Ints, Vector
from ...conformal.leads import lead_of
from ...levels import DIGITS
from ...metrics import aggregate
from ...metrics.definitions import COUNTS
from ...stats import chance
from ...stats.design_effect import wilson
from ...store.catalog import Catalog, Track
from ...times import DAY

DELIVERED, FELL_SHORT = "delivered", "fell short"
NOT_MET, INCONCLUSIVE, MET = VERDICTS = ("not met", "inconclusive", "met")
CONFIDENCE = 0.95
_OF_BLOCKS = 0.98  # ten skewed shares reach the CONFIDENCE only when asked for this
_LEAST_PAST, _LEAST_PER_BLOCK = 60, 2  # in periods, for each period of lead


def lead_periods(catalog: Catalog, track: Track) -> int:
    """How many days, or longer periods, its forecasts look ahead. At least one."""
    period = catalog.period_of(track)
    return max(1, round(lead_of(track.horizon, period).seconds / max(period.seconds, DAY)))


def _leads(catalog: Catalog, tracks: Vector) -> Ints:
    return catalog.per_track(tracks, lambda track: lead_periods(catalog, track))


def chance_intervals(catalog: Catalog, rows: pd.DataFrame, past: pd.DataFrame) -> pd.DataFrame:
    """For each track with active rows: the interval from `low` to `high`, the `observations`
    and `freedom` behind `high`, and how many healthy `past_periods` told those, if enough did.

    `past` has the tracks' daily `rows` and `misses` before the period.
    """
    table = period_intervals(catalog, rows)
    track, sizes, misses = (past[name].to_numpy() for name in ("track", "rows", "misses"))
    alpha = catalog.per_track(track, lambda t: 1 - t.level, float)
    past = frames.keep(past, chance.is_healthy(track, sizes, misses, alpha, _leads(catalog, track)))
    known = aggregate.design_effects(past, ["track"]).set_index("track")
    known = known.assign(past_periods=past.groupby("track").size()).join(
        table[["covered", "n"]], how="inner"
    )
    known = known[known["past_periods"] >= _LEAST_PAST * _leads(catalog, known.index.to_numpy())]
    low, high = wilson(known["covered"], known["n"], known["effect"], known["freedom"])
    known = known.assign(low=low, high=high, observations=known["n"] / known["effect"])
    return known.combine_first(table.assign(past_periods=0))


def period_intervals(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """`chance_intervals` without a past. Each day counts as one observation, and a long enough
    period is also cut into blocks, whose coverage may vary less than that would have it."""
    rows = frames.keep(rows[["track", "day", "outcome"]], COUNTS["n_active"][rows["outcome"]])
    daily = aggregate.daily_misses(rows, ["track"])
    sums = daily.assign(periods=1, squares=daily["rows"] ** 2).groupby("track").sum()
    n, lead = sums["rows"], _leads(catalog, sums.index.to_numpy())
    covered, observations = n - sums["misses"], (n**2 / sums["squares"] / lead).clip(lower=1)
    freedom = (observations - 1).clip(lower=1) // 1
    low, high = wilson(covered, n, n / observations, freedom)

    long = (sums["periods"] >= chance.BLOCKS * _LEAST_PER_BLOCK * lead).to_numpy()
    rows = frames.keep(rows, rows["track"].isin(sums.index[long]))
    block = rows.groupby("track").cumcount() * chance.BLOCKS // rows["track"].map(n)
    shares = pd.Series(COUNTS["covered"][rows["outcome"]]).groupby([rows["track"], block]).mean()
    least, most = chance.block_bounds(shares.to_numpy(float).reshape(-1, chance.BLOCKS), _OF_BLOCKS)
    # Blocks may agree by luck, but rows are never better than independent.
    alone = wilson(covered[long], n[long], pd.Series(1.0, n.index)[long], n[long] - 1)
    low[long] = least.clip(max=alone[0]).clip(min=0)
    high[long] = most.clip(min=alone[1]).clip(max=high[long])
    figures = {"covered": covered, "n": n, "observations": observations, "freedom": freedom}
    return pd.DataFrame(figures).assign(low=low, high=high)


def judge(tracks: pd.DataFrame, least_scored: float) -> pd.DataFrame:
    """Whether each track `delivered` its floor, its `verdict`, and the rule that is its `ground`.

    Zero-width rows cannot help a track, but where they are under the floor, all rows together
    must pass too. Otherwise a band that collapsed would go unjudged.
    """
    floor = tracks["floor"]

    def is_under(share: pd.Series) -> pd.Series:
        return share.round(DIGITS) < floor

    collapsed = is_under((tracks["covered"] - tracks["covered_active"]) / tracks["zero_width"])
    short = is_under(tracks["picp_active"]) | is_under(tracks["picp"])
    rules = {
        "under": (NOT_MET, tracks["chance_high"] < floor),
        "zero_width_under": (NOT_MET, collapsed & (tracks["all_rows_high"] < floor)),
        "no_rows": (INCONCLUSIVE, tracks["n_active"] == 0),
        "straddles": (INCONCLUSIVE, tracks["chance_low"] < floor),
        "zero_width_straddles": (INCONCLUSIVE, collapsed & (tracks["all_rows_low"] < floor)),
        "incomplete": (INCONCLUSIVE, tracks["scored_share"] < least_scored),
        "over": (MET, tracks["chance_low"] >= floor),
    }
    ground = pd.DataFrame({name: applies for name, (_, applies) in rules.items()}).idxmax(axis=1)
    return pd.DataFrame(
        {
            "delivered": (~short).astype("boolean").where(short | (tracks["n_active"] > 0)),
            "verdict": ground.map(lambda name: rules[name][0]),
            "ground": ground,
        }
    )
