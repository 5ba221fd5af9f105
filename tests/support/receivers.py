"""A webhook receiver on loopback."""

import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

SECRET = "whsec_" + "c2VjcmV0" * 4


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """Answers with `status`, `headers` and `body`, after calling `on_request`.

    `judge` may give a request a status of its own.
    """

    def __init__(self, port=0):
        self.requests, self.status, self.on_request = [], 200, lambda: None
        self.headers, self.body, self.judge = {}, b"", lambda body: None
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status = receiver.judge(body) or receiver.status
                request = Request(self.path, dict(self.headers), body, status)
                receiver.requests.append(request)
                receiver.on_request()
                self.send_response(request.status)
                for header in receiver.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(receiver.body)

            do_POST = do_GET = answer  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def route(self, path="/hook", extra=""):
        return f'[[routes]]\nwebhook = "{self.url}{path}"\nsecret_env = "HOOK_SECRET"\n{extra}\n'

    def taken(self, path="/hook"):
        """The verified alert and state messages that were accepted since the last call."""
        found = [one for one in self.requests if one.path == path and one.status == 200]
        self.requests = [one for one in self.requests if one not in found]
        bodies = [Webhook(SECRET).verify(one.body, one.headers) for one in found]
        return [body for body in bodies if not body["type"].startswith("correction.")]

    def types(self, path="/hook"):
        return [body["type"] for body in self.taken(path)]


@contextmanager
def socks_proxy(receiver):
    """A SOCKS 5 proxy (RFC 1928) that leads only to the receiver: its URL, and its connections."""
    connections, port = [], int(receiver.url.rpartition(":")[2])

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            client = self.request
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):  # no password; connected
                client.recv(512)
                client.sendall(reply)
            connections.append(self.client_address)
            with socket.create_connection(("127.0.0.1", port)) as target:
                other = {client: target, target: client}
                while data := (ready := select.select([*other], [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"socks5://127.0.0.1:{server.server_address[1]}", connections
        finally:
            server.shutdown()


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as listening:
        yield listening
