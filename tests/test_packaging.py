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
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_clean_install_runs_demo_and_serve(route, source, wheel, tmp_path, browser):
    run(sys.executable, "-m", "venv", "env")
    programs = tmp_path / "env" / "bin"
    if route == "wheel":
        run(UV, "pip", "install", "--python", programs / "python", wheel)
    else:
        run(programs / "pip", "install", "--no-compile", f"git+{source.as_uri()}")
    environment = os.environ | {"COVAUDIT_STORE": "demo.db", "PYTHONPATH": ""}
    run(programs / "covaudit", "demo", "--no-serve", env=environment)
    run(programs / "covaudit", "report", "--out", "report.zip", env=environment)
    run(programs / "covaudit", "verify", "report.zip", "--figures-only", env=environment)
    port = free_port()
    server = subprocess.Popen(
        [programs / "covaudit", "serve", "--port", str(port)], env=environment
    )
    try:
        wait_until_up(f"http://127.0.0.1:{port}/healthz", server)
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_text("simulated").first.wait_for(timeout=120_000)
        page.get_by_text("over the last 7 days").first.wait_for(timeout=120_000)
        page.close()
    finally:
        server.terminate()
        server.wait(30)


def wait_until_up(url, server):
    for _ in range(600):
        assert server.poll() is None
        try:
            httpx.get(url, trust_env=False).raise_for_status()
            return
        except httpx.TransportError:
            time.sleep(0.2)
    pytest.fail(f"{url} did not answer")
