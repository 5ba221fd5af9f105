"""The planner's simulations for a track against the truth, on simulated hourly errors.

    python benchmarks/planner.py

The planner sees one year of one track. The truth comes from fresh tracks of the same kind.
"""

import sys
from pathlib import Path

import numpy as np
from timing import print_header, print_row

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from error_models import MODELS
from outlooks import planned_delay, share_called_unusual, true_delay

TRACKS = 40


def main():
    print_header(
        "Errors", "Healthy weeks called unusual", "Months", "Days to show 80%: planned", "True"
    )
    for model in MODELS:
        week, month = (share_called_unusual(model, days, TRACKS) for days in (7, 30))
        low, middle, high = np.quantile(planned_delay(model, 0.8, TRACKS), [0.1, 0.5, 0.9])
        planned = f"{middle:.0f} ({low:.0f} to {high:.0f})"
        print_row(model, f"{week:.1%}", f"{month:.1%}", planned, f"{true_delay(model, 0.8):.0f}")


if __name__ == "__main__":
    main()
