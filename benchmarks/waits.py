"""Where people wait, side by side: the polled commands and the dashboard's pages.

    python benchmarks/waits.py commands --against OTHER/bin/covaudit
    python benchmarks/waits.py pages [--series 1142] [--store STORE] [PAGE ...]

Commands run on the demo that the other release makes. A page is timed from the click on its menu
item to its first chart, or to its end if it has none, beside a Streamlit page with one chart.
It is the demo, unless --series asks for a year of so many hourly ones: 1,142 make 10M rows.
CPU seconds are those of the server and the browser together. It needs Chromium and Linux's /proc.
"""

import argparse
import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from fleet import fleet, write_csv
from timing import (
    COVAUDIT,
    covaudit,
    cpu_of_descendants,
    duration,
    print_header,
    print_row,
    process,
)

from covaudit.dashboard.links import ICONS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from browser import chromium, new_tab, serving

POLLED = ("status", "alerts list", "corrections current")
VISITS = ("first after a check", "again")
ONE_CHART = """
import altair as alt, pandas as pd, streamlit as st

def data():
    st.write("Nothing")

def chart():
    line = alt.Chart(pd.DataFrame({"x": range(100), "y": range(100)})).mark_line()
    st.altair_chart(line.encode(x="x", y="y"), width="stretch")

st.set_page_config(layout="wide")
st.navigation([st.Page(data, title="Data"), st.Page(chart, title="Chart")], position="top").run()
"""
# Milliseconds from the click until a chart is painted or, failing that, the page is whole.
_CLICK = """async ([name, whole]) => {
  const found = (query) => document.querySelector(query);
  const running = () => found('[data-testid="stApp"]').dataset.testScriptState !== "notRunning";
  const frame = () => new Promise(requestAnimationFrame);
  const charts = () => [...document.querySelectorAll('[data-testid="stVegaLiteChart"]')];
  const drawn = (chart) => chart.querySelector("svg.marks g, canvas");
  const start = performance.now();
  let started = !name;
  if (name) {
    new MutationObserver(() => { started = true; })
      .observe(found('[data-testid="stApp"]'), { attributeFilter: ["data-test-script-state"] });
    [...document.querySelectorAll('[data-testid="stTopNavLink"]')]
      .findLast((link) => link.textContent.endsWith(name)).click();
  }
  const ended = () => started && !running() && !found('[data-testid="stSkeleton"]')
    && charts().filter((chart) => chart.checkVisibility()).every(drawn);
  while (!ended() && (whole || !charts().some(drawn))) await frame();
  await frame();
  return performance.now() - start;
}"""


def commands(other, repeats):
    # Both releases run from compiled files, as they do once installed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = os.path.abspath("compiled")
    process(other, "demo", "--no-serve", "--store", "theirs.db")
    shutil.copy("theirs.db", "ours.db")
    covaudit("ours.db", "check")
    Path("settings.toml").write_text("[policy]\nwindow = 7\n")
    print_header("Command", "Settings file", "CPU, theirs", "CPU, ours", "Faster by")
    for settings in ([], ["--config", "settings.toml"]):
        for command in POLLED:
            both = [[other, "--store", "theirs.db"], [COVAUDIT, "--store", "ours.db"]]
            runs = [[_cpu(*c, *settings, *command.split()) for c in both] for _ in range(repeats)]
            theirs, ours = map(statistics.median, zip(*runs, strict=True))
            cells = duration(theirs), duration(ours), f"{theirs / ours:.2f}x"
            print_row(f"`{command}`", "yes" if settings else "no", *cells)


def _cpu(*command):
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def one_chart():
    Path("one_chart.py").write_text(ONE_CHART)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    options += ["--browser.gatherUsageStats=false", "--server.fileWatcherType=none"]
    command = [sys.executable, "-m", "streamlit", "run", "one_chart.py", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}", trust_env=False)
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def click(tab, name):
    """Seconds and CPU seconds to the first chart, and CPU seconds to the whole page."""
    tab.evaluate(_CLICK, ["Reports" if name == "Data" else "Data", True])  # these have no chart
    time.sleep(0.5)
    before = cpu_of_descendants()
    seconds = tab.evaluate(_CLICK, [name, False]) / 1000
    first = cpu_of_descendants() - before
    tab.evaluate(_CLICK, [None, True])
    assert not tab.get_by_test_id("stException").count(), name
    return seconds, first, cpu_of_descendants() - before


def pages(store, names, repeats):
    with serving(store) as (_, address), one_chart() as bare_address, chromium() as browser:
        tab, bare = new_tab(browser), new_tab(browser)
        for opened, at in ((tab, address), (bare, f"{bare_address}/chart")):
            opened.goto(at)
            opened.locator("svg.marks, canvas").first.wait_for()
            opened.evaluate(_CLICK, [None, True])
        bare_runs, runs = [], {(name, visit): [] for name in names for visit in VISITS}
        for name in names:
            click(tab, name)  # pays for imports
            for _ in range(repeats):
                covaudit(store, "check")  # so that nothing is cached
                bare_runs.append(click(bare, "Chart"))
                for visit in VISITS:
                    runs[name, visit].append(click(tab, name))
    print_header("Page", "Visit", "Time", "Ratio", "CPU", "Ratio", "CPU, whole page")
    bare_time, bare_cpu, _ = map(statistics.median, zip(*bare_runs, strict=True))
    for page, timings in {("One chart", ""): bare_runs, **runs}.items():
        seconds, cpu, whole = map(statistics.median, zip(*timings, strict=True))
        times = duration(seconds), f"{seconds / bare_time:.1f}x"
        print_row(*page, *times, duration(cpu), f"{cpu / bare_cpu:.1f}x", duration(whole))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["commands", "pages"])
    parser.add_argument("pages", nargs="*", metavar="PAGE", default=list(ICONS))
    parser.add_argument("--against", type=os.path.abspath, help="Another release's command.")
    parser.add_argument("--series", type=int)
    parser.add_argument("--store", type=os.path.abspath, help="It is checked several times.")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_intermixed_args()
    if options.what == "commands" and not options.against:
        parser.error("commands needs --against")
    os.environ.pop("COVAUDIT_CONFIG", None)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if options.what == "commands":
            return commands(options.against, options.repeats)
        store = options.store or "store.db"
        if options.series:
            covaudit(store, "ingest", write_csv(fleet(options.series, 8760), "log.csv"))
        elif not options.store:
            covaudit(store, "demo", "--no-serve")
        return pages(store, [name.title() for name in options.pages], options.repeats)


if __name__ == "__main__":
    main()
