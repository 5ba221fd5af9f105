import signal
import subprocess
import sys

import httpx
import pytest
from browser import PATIENCE, address_of


@pytest.mark.slow
@pytest.mark.parametrize(("command", "stop"), [("demo", signal.SIGINT), ("serve", signal.SIGTERM)])
def test_stopping_the_command_stops_the_server(tmp_path, command, stop):
    (tmp_path / "streamlit.py").write_text("raise SystemExit('imported from the working folder')")
    log = tmp_path / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "covaudit", command, "--port", "0"],
            stderr=output,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        address = address_of(process, log)
    finally:
        process.send_signal(stop)
        process.wait(PATIENCE)
    assert ("covaudit-demo.db" in log.read_text()) == (command == "demo")
    assert "Traceback" not in log.read_text()
    with pytest.raises(httpx.ConnectError):
        httpx.get(address, trust_env=False)
