"""`/metrics`: gauges for Prometheus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import product
from types import SimpleNamespace
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily

from covaudit.actions.audit import Audit
from covaudit.charts.palette import STATE_LOOKS
from covaudit.labels import TRACK_KEYS
from covaudit.text.export import json_values

from .callers import Scraper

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
_OPEN_ALERTS = list(product(("coverage", "data"), ("firing", "acknowledged", "silenced")))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, audit: Scraper) -> PlainTextResponse:
    """Coverage, states, freshness, the last check and failed deliveries, for Prometheus."""
    tracks = request.app.state.gauges.get("tracks", lambda: b"".join(_track_gauges(audit)))
    body = b"".join(_service_gauges(audit)) + tracks
    return PlainTextResponse(body, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _gauge(
    name: str, text: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], Any]]
) -> bytes:
    """Each sample is its labels' values and a number, an ISO time, or None to leave it out."""
    gauge = GaugeMetricFamily(f"covaudit_{name}", text, labels=labels)
    for label_values, value in samples:
        if isinstance(value, str):
            value = datetime.fromisoformat(value).timestamp()
        if value is not None:
            gauge.add_metric(label_values, value)
    return generate_latest(SimpleNamespace(collect=lambda: [gauge]))


def _single(name: str, text: str, value: float) -> bytes:
    return _gauge(name, text, (), [((), value)])


def _counts(
    name: str, text: str, columns: Mapping[str, Iterable[str]], possible: Iterable[tuple[str, ...]]
) -> bytes:
    """Rows per combination of labels, with zeros so that a rule can tell "none" from "no data"."""
    counts = Counter(zip(*columns.values(), strict=True))
    return _gauge(name, text, list(columns), ((values, counts[values]) for values in possible))


def _track_gauges(audit: Audit) -> Iterator[bytes]:
    status, pools = audit.status_and_pools()
    states = [(state,) for state in STATE_LOOKS if state != "stale"]
    yield _counts("tracks", "Tracks in each state.", {"state": status["state"]}, states)
    keys = ([str(value or "") for value in json_values(status[key])] for key in TRACK_KEYS)
    tracks = list(zip(*keys, strict=True))
    present = (((*track, state), 1) for track, state in zip(tracks, status["state"], strict=True))
    yield _gauge("track_state", "1 for the track's present state.", [*TRACK_KEYS, "state"], present)
    for name, column, text in _TRACK_GAUGES:
        samples = zip(tracks, json_values(status[column]), strict=True)
        yield _gauge(f"track_{name}", text, TRACK_KEYS, samples)
    pooled = dict.fromkeys(zip(pools["name"], pools["state"], strict=True), 1).items()
    yield _gauge("pool_state", "1 for a pooled monitor's present state.", ("pool", "state"), pooled)


def _service_gauges(audit: Audit) -> Iterator[bytes]:
    check = audit.last_check(finished=True)
    ended, problems = (check.finished_at or 0, len(check.problems)) if check else (0, 0)
    text = "When a check last ran to its end; 0 if none has."
    yield _single("last_check_timestamp_seconds", text, ended)
    text = "Sources, steps and deliveries that failed in it."
    yield _single("last_check_problems", text, problems)
    alerts = audit.alerts()
    columns = {"kind": alerts["kind"], "status": alerts["status"]}
    yield _counts("open_alerts", "Open alerts.", columns, _OPEN_ALERTS)
    messages = audit.deliveries(failed=True)
    yield _counts(
        "failed_deliveries",
        "Notifications that a route has failed to take so far.",
        {"route": messages["route"][messages["status"] == "failing"]},
        [(route.key,) for route in audit.settings.routes],
    )
    proposed = len(audit.corrections(status="proposed"))
    yield _single("proposed_corrections", "Corrections that await a decision.", proposed)
