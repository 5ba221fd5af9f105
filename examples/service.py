"""A small forecasting service that takes covaudit's corrections and logs what it serves.

    HOOK_SECRET=whsec_... python examples/service.py served.csv 9000

POST /hook takes covaudit's signed webhooks. POST /serve takes a JSON list of raw forecasts, as a
model would hand them over, and answers with the bands to use. `covaudit ingest served.csv` then
audits what went out. Corrections are held in memory: a real service also asks for the current ones
when it starts (`GET /api/v1/corrections/current`).
"""

import csv
import json
import os
import sys
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from apply_rule import corrected
from standardwebhooks import Webhook, WebhookVerificationError

TRACK = ("series", "model", "horizon", "level")
COLUMNS = (*TRACK, "target_time", "issued_at", "lower", "upper")
LARGEST_BODY = 10_000_000


class Service:
    def __init__(self, secret, log):
        self.webhook, self.log, self.corrections = Webhook(secret), Path(log), {}

    def receive(self, body, headers):
        message = self.webhook.verify(body, headers)
        if message["type"] not in (
            "correction.approved",
            "correction.updated",
            "correction.revoked",
        ):
            return
        new = message["data"]
        track = tuple(new[key] for key in TRACK)
        current = self.corrections.get(track)
        if new["status"] != "approved" and not new["approved_at"]:
            return  # a proposal that was turned down
        # A webhook may come twice or late, so only a later step replaces the current one.
        if current is None or step(new) > step(current):
            self.corrections[track] = new

    def serve(self, forecasts):
        rows = []
        for raw in forecasts:
            correction = self.corrections.get(tuple(raw.get(key) for key in TRACK))
            band, tag = (raw["lower"], raw["upper"]), ""
            if correction and correction["status"] == "approved":
                target_time = datetime.fromisoformat(raw["target_time"])
                band, tag = corrected(correction, target_time, *band), correction["tag"]
            served = {"served_lower": band[0], "served_upper": band[1], "correction": tag}
            rows.append({name: raw.get(name) for name in COLUMNS} | served)
        with self.log.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, [*COLUMNS, "served_lower", "served_upper", "correction"])
            if not file.tell():
                writer.writeheader()
            writer.writerows(rows)
        return rows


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
    server(Service(os.environ["HOOK_SECRET"], sys.argv[1]), int(sys.argv[2])).serve_forever()
