"""The few lines that the docs give for applying a rule are run against the replay."""

import json
import runpy
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from messy_logs import RECIPE_CASES, messy_logs

from covaudit.conformal.replay import replay

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "apply_rule.py"


@pytest.mark.parametrize("recipe", RECIPE_CASES)
@settings(max_examples=4, deadline=None)
@given(log=messy_logs())
def test_the_example_gives_the_replays_bounds(recipe, log):
    corrected = runpy.run_path(str(EXAMPLE))["corrected"]
    # The last rows are all issued at once, so the furthest of them outlive an adaptive rule.
    moment = log.issued[-40]
    log.issued = np.minimum(log.issued, moment)
    result = replay(log.timeline().as_of(moment), log.bands(), recipe, step=log.step)
    if result.rule is None:
        assert not result.corrected.any()
        return
    correction = json.loads(json.dumps({"rule": result.rule.to_json(), "timezone": "+00:00"}))
    for row in range(-40, 0):
        values = (log.lower, log.upper, log.point, log.scale)
        band = corrected(
            correction,
            datetime.fromtimestamp(log.target[row], UTC),
            *(None if column is None else float(column[row]) for column in values),
            groups={"group": log.group[row]},
        )
        assert band == pytest.approx((result.lower[row], result.upper[row]), abs=2e-9)
