"""Makes overview.png and track.png from the demo: `python docs/images/screenshots.py`."""

import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER.parents[1] / "tests" / "support"))

from browser import chromium, new_tab, served, visit  # noqa: E402

PICTURES = {
    "overview": ("/", 1250),
    "track": ("/track?series=Inland&horizon=day-ahead", 1170),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "demo.db")
        demo = [sys.executable, "-m", "covaudit", "demo", "--no-serve", "--store", str(store)]
        subprocess.run(demo, check=True)
        with served(store) as address, chromium() as browser:
            for name, (page, height) in PICTURES.items():
                tab = visit(new_tab(browser, height=height), address + page)
                tab.screenshot(path=FOLDER / f"{name}.png")


if __name__ == "__main__":
    main()
