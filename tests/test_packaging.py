"""The product as a user installs it: outside the checkout, without development packages."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import pytest
from machine import free_port
from receivers import SECRET, Receiver

ROOT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")
HOMES = {
    "audit": "covaudit",
    "dashboard": "covaudit/dashboard",
    "migrations": "covaudit/migrations",
}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository that holds the working tree as it is now."""
    copy = tmp_path_factory.mktemp("source")
    for name in HOMES:
        shutil.copytree(
            ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file_under_one_name(source, wheel):
    expected = {
        f"{home}/{path.relative_to(source / name).as_posix()}"
        for name, home in HOMES.items()
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == expected


@pytest.mark.slow
@pytest.mark.parametrize("route", ["lowest", "git"])
def test_a_clean_install_runs_demo_serve_and_a_webhook(route, source, wheel, tmp_path, browser):
    """The wheel with the lowest versions that it declares, and pip with the newest."""
    run(sys.executable, "-m", "venv", "env")
    programs = tmp_path / "env" / "bin"
    if route == "lowest":
        lowest = ["--resolution=lowest-direct", "--all-extras", "-r", source / "pyproject.toml"]
        run(UV, "pip", "install", "--python", programs / "python", *lowest, wheel)
        run(programs / "python", "-c", "import psycopg, pymysql, trino, authlib, python_calamine")
    else:
        run(programs / "pip", "install", "--no-compile", f"git+{source.as_uri()}")
    environment = os.environ | {"COVAUDIT_STORE": "demo.db", "PYTHONPATH": ""}
    run(programs / "covaudit", "demo", "--no-serve", env=environment)
    run(programs / "covaudit", "report", "--out", "report.zip", env=environment)
    run(programs / "covaudit", "verify", "report.zip", "--figures-only", env=environment)
    send_a_webhook(programs / "covaudit", environment)
    port = free_port()
    server = subprocess.Popen(
        [programs / "covaudit", "serve", "--port", str(port)], env=environment
    )
    try:
        wait_until_up(f"http://127.0.0.1:{port}/healthz", server)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
            assert "covaudit_" in http.get("/metrics").raise_for_status().text
            assert http.get("/api/v1/coverage").raise_for_status().json()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_text("simulated").first.wait_for(timeout=120_000)
        page.get_by_text("over the last 7 days").first.wait_for(timeout=120_000)
        page.close()
    finally:
        server.terminate()
        server.wait(30)


def send_a_webhook(program, environment):
    with Receiver() as receiver:
        Path("routes.toml").write_text(receiver.route())
        settings = {"COVAUDIT_CONFIG": "routes.toml", "HOOK_SECRET": SECRET}
        run(program, "alerts", "test", env=environment | settings)
    assert len(receiver.taken()) == 1


def test_a_unit_that_hides_the_home_folder_names_another():
    for path in (ROOT / "examples" / "deployment").glob("*.service"):
        lines = path.read_text().splitlines()
        assert {"ProtectHome=yes", "Environment=HOME=/var/lib/covaudit"} <= {*lines}


def wait_until_up(url, server):
    for _ in range(600):
        assert server.poll() is None
        try:
            httpx.get(url, trust_env=False).raise_for_status()
            return
        except httpx.TransportError:
            time.sleep(0.2)
    pytest.fail(f"{url} did not answer")
