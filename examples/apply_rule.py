"""Applying a correction to one raw band, with nothing but the standard library."""

from datetime import datetime
from math import ceil, inf, isfinite, log2
from zoneinfo import ZoneInfo


def corrected(correction, target_time, lower, upper, point=None, scale=None, groups=None):
    rule, local = correction["rule"], target_time.astimezone(zone_of(correction["timezone"]))
    if rule["then"] and target_time.timestamp() > rule["until"]:
        rule = rule["then"]
    sides = rule["lower_quantile"] > 0, rule["upper_quantile"] < 1
    if lower == upper or (isfinite(lower), isfinite(upper)) != sides:
        return lower, upper
    keys = {None: 0, "hour": local.hour, "weekday": local.weekday(), **(groups or {})}
    shape, key = rule["shapes"][keys[rule["shape_by"]]], keys.get(rule["margin_by"])
    if rule["by_weight"]:
        key = ceil(log2(max(float(key), 2**-20)))
    below, above = (inf if m is None else m for m in rule["margins"].get(str(key), rule["margin"]))

    bound = upper if sides[1] else lower
    mid = (lower + upper) / 2 if all(sides) else bound if point is None else point
    terms = {"constant": 1, "mid": mid, "half_width": abs(bound - mid)}
    terms["point"], terms["scale"] = mid if point is None else point, scale or abs(bound - mid)
    terms["distance"] = abs(mid - shape["usual_mid"])

    def total(weights):
        return sum(weight * terms[name] for name, weight in weights.items())

    shift = total(shape["shift"]) + total((rule["weekday_shifts"] or [{}] * 7)[local.weekday()])
    spread = max(total(shape["spread"]), shape["min_spread"])
    if spread <= 0 and rule["then"]:
        plain = {**correction, "rule": rule["then"]}
        return corrected(plain, target_time, lower, upper, point, scale, groups)
    if spread <= 0:
        return lower, upper
    low, high = (lower, upper) if rule["base"] == "band" else [terms[rule["base"]]] * 2
    low, high = low + shift - below * spread, high + shift + above * spread
    if low > high:
        low = high = (low + high) / 2
    floor = -inf if rule["minimum"] is None else rule["minimum"]
    if rule["keep_sign"] and (lower if sides[0] else upper) >= 0:
        floor = max(floor, 0)
    top = inf if rule["maximum"] is None else rule["maximum"]
    low, high = (min(max(round(x, rule["decimals"]), floor), top) for x in (low, high))
    return low if sides[0] else lower, high if sides[1] else upper


def zone_of(name):
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
