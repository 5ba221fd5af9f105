"""`/metrics`, in Prometheus' text format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd
from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily

from covaudit.actions.audit import Audit
from covaudit.legacy.selection import TRACK_KEYS
from covaudit.stats.states import STATES
from covaudit.store.alerts import COVERAGE, DATA
from covaudit.text.export import json_values

from .callers import Scraper
from .memory import Memory

router = APIRouter()

# Per track: the gauge, its column of `status`, and its help.
_TRACK_GAUGES = (
    ("coverage_ratio", "picp_recent", "Coverage of active rows in the newest window."),
    ("target_ratio", "level", "The promised coverage."),
    ("floor_ratio", "floor", "Coverage under which the track slips."),
    ("window_rows", "n_recent", "Active rows in the newest window."),
    ("stale", "stale", "1 if forecasts or actuals are overdue."),
    ("newest_actual_timestamp_seconds", "newest_actual", "The newest actual's target time."),
    ("newest_forecast_timestamp_seconds", "newest_forecast", "The newest forecast's target time."),
)
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


@dataclass(frozen=True)
class _Collected:
    families: Iterable[GaugeMetricFamily]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self.families


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, audit: Scraper) -> PlainTextResponse:
    """Coverage, states, freshness, the last check and failed deliveries, for Prometheus."""
    memory: Memory = request.app.state.states
    tracks = memory.recall("metrics", lambda: _of_tracks(audit), lambda text: text.count(b"\n"))
    body = _text(*_of_operation(audit)) + tracks
    return PlainTextResponse(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _text(*families: GaugeMetricFamily) -> bytes:
    return generate_latest(_Collected(families))


def _gauge(
    name: str, text: str, values: Mapping[Any, float], labels: Sequence[str] = ()
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"covaudit_{name}", text, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family


def _counts(
    name: str, text: str, label: str, of: Iterable[str], found: Iterable[str]
) -> GaugeMetricFamily:
    """Zeros are given too, so that a rule can tell "none" from "no data"."""
    counted = Counter(found)
    return _gauge(name, text, {(value,): counted[value] for value in of}, [label])


def _of_tracks(audit: Audit) -> bytes:
    status, pools = audit.status_and_pools()
    states, labels = status["state"].tolist(), _labels(status)
    pooled = dict.fromkeys(zip(pools["name"], pools["state"], strict=True), 1)
    stated = [f'{own},state="{state}"' for own, state in zip(labels, states, strict=True)]
    parts = [
        _text(_counts("tracks", "Tracks in each state.", "state", STATES, states)),
        _per_track("state", "1 for the track's present state.", stated, [1] * len(states)),
        *(_per_track(n, text, labels, json_values(status[c])) for n, c, text in _TRACK_GAUGES),
        _text(
            _gauge(
                "pool_state", "1 for a pooled monitor's present state.", pooled, ("pool", "state")
            )
        ),
    ]
    return b"".join(parts)


def _labels(status: pd.DataFrame) -> list[str]:
    def pairs(key: str) -> list[str]:
        values = (str(value or "").translate(_ESCAPES) for value in json_values(status[key]))
        return [f'{key}="{value}"' for value in values]

    return [",".join(own) for own in zip(*map(pairs, sorted(TRACK_KEYS)), strict=True)]


def _per_track(name: str, text: str, labels: Sequence[str], values: Sequence[Any]) -> bytes:
    """The library escapes each label anew for every sample, which for a large fleet takes most of
    a scrape's timeout."""
    gauge = _gauge(f"track_{name}", text, {})
    written = {value: repr(_number(value)) for value in {*values} - {None}}
    lines = (
        f"{gauge.name}{{{own}}} {written[value]}\n"
        for own, value in zip(labels, values, strict=True)
        if value is not None
    )
    return _text(gauge) + "".join(lines).encode()


def _number(value: str | float) -> float:
    return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else float(value)


def _of_operation(audit: Audit) -> Iterator[GaugeMetricFamily]:
    check = audit.last_check(finished=True)
    yield _gauge(
        "last_check_timestamp_seconds",
        "When a check last ran to its end; 0 if none has.",
        {(): (check and check.finished_at) or 0},
    )
    yield _gauge(
        "last_check_problems",
        "Sources, steps and deliveries that failed in it.",
        {(): len(check.problems) if check else 0},
    )
    alerts = audit.alerts()
    found = Counter(zip(alerts["kind"], alerts["status"], strict=True))
    statuses = ("firing", "acknowledged", "silenced")
    counted = {(kind, one): found[kind, one] for kind in (COVERAGE, DATA) for one in statuses}
    yield _gauge("open_alerts", "Open alerts.", counted, ("kind", "status"))
    messages = audit.deliveries(failed=True)
    yield _counts(
        "failed_deliveries",
        "Notifications that a route has failed to take so far.",
        "route",
        (route.key for route in audit.settings.routes),
        messages["route"][messages["status"] == "failing"],
    )
    waiting = len(audit.corrections(status="proposed"))
    yield _gauge("proposed_corrections", "Corrections that await a decision.", {(): waiting})
