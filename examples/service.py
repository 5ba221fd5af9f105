"""A small forecasting service that takes covaudit's corrections and logs what it serves.

    HOOK_SECRET=whsec_... python examples/service.py served.csv 9000 [GROUP_OR_FEATURE ...]

POST /hook takes covaudit's signed webhooks. POST /serve takes a JSON list of raw forecasts, with
all the levels of each, and answers with the bands to use. `covaudit ingest served.csv` then audits
what went out. Corrections are held in memory: a real service also asks for the current ones when
it starts (`GET /api/v1/corrections/current`).

A service that can reach covaudit when it forecasts needs none of this. It posts its forecasts to
`/api/v1/corrections/apply`, and a test holds this example to that route's answers.
"""

import csv
import json
import os
import sys
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from math import inf, isfinite
from pathlib import Path

from apply_rule import corrected, nested
from standardwebhooks import Webhook, WebhookVerificationError

TRACK = ("series", "model", "horizon", "level")
FORECAST = ("series", "model", "horizon", "target_time", "issued_at", "case")
QUANTILES = ("lower_quantile", "upper_quantile")
# Log all that a rule may need, or the next rule is learned without it.
COLUMNS = (*FORECAST, "level", *QUANTILES, "lower", "upper", "point", "scale")
LARGEST_BODY = 10_000_000


class Service:
    def __init__(self, secret, log, groups=()):
        self.webhook, self.log, self.corrections = Webhook(secret), Path(log), {}
        self.columns = (*COLUMNS, *groups)

    def receive(self, body, headers):
        message = self.webhook.verify(body, headers)
        if message["type"] not in (
            "correction.approved",
            "correction.updated",
            "correction.revoked",
        ):
            return
        new = message["data"]
        if not new["approved_at"]:
            return  # a proposal that was declined or withdrawn
        for track in new["tracks"]:
            key = track_key(track), bool(new["pool"])
            # A webhook may come twice or late, so only a later step replaces the current one.
            if key not in self.corrections or step(new) > step(self.corrections[key]):
                self.corrections[key] = new | track

    def in_force(self, row):
        """The track's own correction, or else its pool's."""
        known = (self.corrections.get((track_key(row), pooled)) for pooled in (False, True))
        return next((each for each in known if each and is_in_force(each)), None)

    def serve(self, forecasts):
        rows, levels_of = [{name: raw.get(name) for name in self.columns} for raw in forecasts], {}
        for row in rows:
            levels_of.setdefault(tuple(row[key] for key in FORECAST), []).append(row)
        for levels in levels_of.values():
            self.serve_levels(levels)
        with self.log.open("a", newline="", encoding="utf-8") as file:
            served = ("served_lower", "served_upper", "correction")
            writer = csv.DictWriter(file, [*self.columns, *served])
            if not file.tell():
                writer.writeheader()
            writer.writerows(rows)
        return rows

    def serve_levels(self, rows):
        """Add the bounds to serve, and the tag of their correction, to one forecast's levels."""
        raw = bands = [(either(row["lower"], -inf), either(row["upper"], inf)) for row in rows]
        corrections = [self.in_force(row) for row in rows]
        if used := [each for each in corrections if each]:
            target_time = datetime.fromisoformat(rows[0]["target_time"])
            bands = [
                corrected(own, target_time, *band, row["point"], row["scale"], row) if own else band
                for own, band, row in zip(corrections, raw, rows, strict=True)
            ]
            counts = used[-1]["rule"]["decimals"] == 0
            bands = nested([quantiles(row) for row in rows], raw, bands, counts=counts)
        for row, own, before, band in zip(rows, corrections, raw, bands, strict=True):
            cause = own or (used[-1] if band != before else None)
            row["served_lower"], row["served_upper"] = (x if isfinite(x) else None for x in band)
            row["correction"] = cause["tag"] if cause else ""


def either(value, default):
    return default if value is None else value


def track_key(row):
    return tuple(str(either(row[key], "")) for key in TRACK)


def quantiles(row):
    tail = (1 - row["level"]) / 2
    return either(row["lower_quantile"], tail), either(row["upper_quantile"], 1 - tail)


def is_in_force(correction):
    end = correction["expires_at"]
    ended = end and datetime.fromisoformat(end) <= datetime.now(UTC)
    return correction["status"] == "approved" and not ended


def step(correction):
    return correction["id"], correction["status"] != "approved", correction["revision"]


def server(service, port):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            try:
                body = self.rfile.read(
                    max(0, min(int(self.headers["Content-Length"]), LARGEST_BODY))
                )
                if self.path == "/hook":
                    status, answer = 200, service.receive(body, dict(self.headers))
                else:
                    status, answer = 200, service.serve(json.loads(body))
            except WebhookVerificationError:
                status, answer = 401, "The signature is wrong."
            except (KeyError, TypeError, ValueError) as error:
                status, answer = 400, f"Bad request: {error!r}"
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    return HTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    service = Service(os.environ["HOOK_SECRET"], sys.argv[1], groups=sys.argv[3:])
    server(service, int(sys.argv[2])).serve_forever()
