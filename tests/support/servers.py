"""A server that runs in the foreground, in a folder of its own, for the length of a `with`."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from machine import free_port, unavailable


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or unavailable(f"{name} is not installed")


class Server:
    user = "nobody" if os.geteuid() == 0 else None  # they refuse to run as root

    def command(self):
        """Prepare `folder`, and return the command that listens on 127.0.0.1 at `port`."""
        raise NotImplementedError

    def __enter__(self):
        with ExitStack() as cleanup:
            self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory("-covaudit")))
            self.port = free_port()
            if self.user:
                shutil.chown(self.folder, self.user)
            log = cleanup.enter_context((self.folder / "log").open("w"))
            process = subprocess.Popen(
                self.command(), user=self.user, cwd=self.folder, stdout=log, stderr=log
            )
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            deadline = time.monotonic() + 120
            while not self._listens():
                is_starting = process.poll() is None and time.monotonic() < deadline
                assert is_starting, (self.folder / "log").read_text()
                time.sleep(0.05)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
