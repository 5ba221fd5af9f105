"""Applying corrections to raw bands, with nothing but the standard library."""

from datetime import datetime
from math import ceil, floor, inf, isfinite, log2
from operator import mul
from zoneinfo import ZoneInfo


def corrected(correction, target_time, lower, upper, point=None, scale=None, groups=None):
    """One band under its own correction. Pass a forecast's levels through `nested` afterwards.

    `groups` holds the forecast's groups and features by name.
    """
    rule, local = correction["rule"], target_time.astimezone(zone_of(correction["timezone"]))
    keys = {None: 0, **(groups or {}), "hour": local.hour, "weekday": local.weekday()}
    if rule.get("only_by") and str(keys.get(rule["only_by"])) not in rule["only"]:
        return lower, upper
    allowances = rule.get("allowance_below"), rule.get("allowance_above")  # `then` takes them too
    if rule["then"] and target_time.timestamp() > rule["until"]:
        rule = rule["then"]
    sides = rule["lower_quantile"] > 0, rule["upper_quantile"] < 1
    if lower == upper or (isfinite(lower), isfinite(upper)) != sides:
        return lower, upper
    given = {"point": point, "scale": scale, **(groups or {})}
    if lacking := [name for name in correction.get("needs", ()) if is_blank(given.get(name))]:
        raise ValueError(f"This correction needs each forecast's {lacking[0]}.")
    shape = rule["shapes"][keys[rule["shape_by"]]]

    bound = upper if sides[1] else lower
    mid = (lower + upper) / 2 if all(sides) else bound if point is None else point
    terms = {"constant": 1, "mid": mid, "half_width": abs(bound - mid)}
    terms["point"], terms["scale"] = mid if point is None else point, scale or abs(bound - mid)
    terms["distance"] = abs(mid - shape["usual_mid"])

    def total(weights):
        return sum(weight * terms[name] for name, weight in weights.items())

    def of_features(part):
        if not part:
            return 0
        values = (hinge_value(hinge, given, local.hour) for hinge in part["hinges"])
        most = inf if part["most"] is None else part["most"]
        return total(part["unit"]) * min(sum(map(mul, part["weights"], values)), most)

    key = keys.get(rule["margin_by"])
    if rule["by_weight"]:
        weight = float(key) if rule["margin_by"] else 2 ** of_features(rule.get("log_weight"))
        key = ceil(log2(max(weight, 2**-20)))
    below, above = (inf if m is None else m for m in rule["margins"].get(str(key), rule["margin"]))
    shift = total(shape["shift"]) + total((rule["weekday_shifts"] or [{}] * 7)[local.weekday()])
    shift += of_features(rule.get("feature_shift"))
    spread = max(total(shape["spread"]), shape["min_spread"])
    if spread <= 0 and rule["then"]:
        plain = rule["then"] | {"allowance_below": allowances[0], "allowance_above": allowances[1]}
        return corrected(
            correction | {"rule": plain}, target_time, lower, upper, point, scale, groups
        )
    if spread <= 0:
        return lower, upper
    low, high = (lower, upper) if rule["base"] == "band" else [terms[rule["base"]]] * 2
    low, high = low + shift - below * spread, high + shift + above * spread
    if (trust := rule.get("trust", 1)) != 1:
        pairs = (lower, low), (upper, high)
        low, high = (
            raw + trust * (x - raw) if trust and isfinite(raw) else raw for raw, x in pairs
        )
    if low > high:
        low = high = (low + high) / 2
    least = -inf if rule["minimum"] is None else rule["minimum"]
    if rule["keep_sign"] and (lower if sides[0] else upper) >= 0:
        least = max(least, 0)
    most = inf if rule["maximum"] is None else rule["maximum"]

    def finished(bound, raw, move=0):
        if bound != raw or rule["decimals"] == 0:
            bound = round(bound, rule["decimals"])
        bound = min(max(bound, least), most)
        return finished(bound + move, raw) if move else bound

    return (
        finished(low, lower, -of_features(allowances[0])) if sides[0] else lower,
        finished(high, upper, of_features(allowances[1])) if sides[1] else upper,
    )


def hinge_value(hinge, given, hour):
    if (name := hinge["feature"]) not in given:
        raise ValueError(f"This correction needs each forecast's {name}.")
    if is_blank(given[name]):
        return 0
    start = hinge["start"][hour % len(hinge["start"])]
    return min(max((float(given[name]) - start) / hinge["length"], 0), 1) ** hinge["power"]


def is_blank(value):
    return value is None or (isinstance(value, float) and not isfinite(value))


def nested(quantiles, raw, bands, *, counts):
    """The bands to serve for one forecast, of whose levels at least one has a correction.

    Each list has a (lower, upper) pair per level. `counts` is whether a rule has `decimals` 0.
    """
    own, others = [], []
    for level, band in enumerate(bands):
        ends = zip(quantiles[level], whole(*band) if counts else band, strict=True)
        kind = others if tuple(band) == tuple(raw[level]) else own
        kind += [[quantile, value, level, side] for side, (quantile, value) in enumerate(ends)]
    for kind in (own, others):  # each is sorted among itself
        for end, value in zip(sorted(kind), sorted(end[1] for end in kind), strict=True):
            end[1] = value
    served = [[None, None] for _ in bands]
    for quantile, value, level, side in own + others:  # the others give way
        least = max((end[1] for end in own if end[0] < quantile), default=-inf)
        most = min((end[1] for end in own if end[0] > quantile), default=inf)
        served[level][side] = min(max(value, least), most)
    return [tuple(band) for band in served]


def whole(lower, upper):
    low, high = (way(x) if isfinite(x) else x for way, x in ((ceil, lower), (floor, upper)))
    return (low, high) if low <= high else (round((lower + upper) / 2),) * 2


def zone_of(name):
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
