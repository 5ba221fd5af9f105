"""What the tests need from the machine."""

import os
import socket

import pytest


def unavailable(reason):
    """Skip for a missing browser or server, which under CI is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
