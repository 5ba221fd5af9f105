import json

import numpy as np
import pytest
from replays import DAY, cases, digits

from covaudit.conformal.methods import SET_METHODS
from covaudit.conformal.recipe import Recipe
from covaudit.conformal.sets import SetRule, class_scores, replay_sets


def dirichlet(n, seed, concentration=(1, 1, 1, 1, 1)):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(concentration, n)
    return probabilities, (probabilities.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("lac", [0.85, 0.5, 0.95, 0.7]),
        ("aps", [0.95, 0.5, 1.0, 0.8]),
        ("raps", [1.15, 0.5, 1.3, 0.9]),  # 0.1 for each rank past the first
    ],
)
def test_worked_scores(method, expected):
    recipe = Recipe(method=method, rank_penalty=0.1, free_ranks=1)
    scores, _ = class_scores(np.array([[0.15, 0.5, 0.05, 0.3]]), recipe)
    assert scores[0].tolist() == expected


def test_worked_aps_sets():
    # Nine true classes at rank two give the scores 0.81 to 0.89, so the threshold is 0.89.
    known = [[0.5, 0.31 + i / 100, 0.19 - i / 100] for i in range(9)]
    new = [[0.2, 0.45, 0.35], [0.05, 0.35, 0.6], [0.97, 0.02, 0.01]]
    result = replay_sets(
        *cases(np.array(known + new), [1] * 9 + [np.nan] * 3), Recipe(method="aps")
    )
    assert result.rule.threshold == 0.89
    assert result.members[9:].tolist() == [[0, 1, 1], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("method", SET_METHODS)
@pytest.mark.parametrize("n", [9, 25])
def test_sets_hold_their_coverage(method, n):
    probabilities, labels = dirichlet(30_000, n)
    result = replay_sets(*cases(probabilities, labels), Recipe(method=method, window=n))
    covered = result.members[np.arange(30_000), labels][n:].mean()
    exact = np.ceil(round(0.9 * (n + 1), 9)) / (n + 1)
    # The last class always scores 1 under aps, and ties can only add coverage.
    assert -0.005 < covered - exact < (0.005 if method == "lac" else 0.02)


@pytest.mark.parametrize("aci", [False, True])
def test_class_conditional_covers_a_rare_class(aci):
    probabilities, labels = dirichlet(20_000, 0, (5, 5, 0.4))
    log = cases(probabilities, labels, day=np.arange(20_000) // 20)
    pooled = replay_sets(*log, Recipe(method="lac", aci=aci)).members
    own = replay_sets(*log, Recipe(method="lac", by="class", aci=aci)).members
    assert pooled[labels == 2, 2].mean() < 0.3
    for label in range(3):
        assert own[labels == label, label].mean() == pytest.approx(0.9, abs=0.025)


def test_a_class_with_too_few_cases_is_always_kept():
    probabilities = np.tile([0.98, 0.02], (30, 1))
    result = replay_sets(
        *cases(probabilities, [0] * 27 + [1] * 3), Recipe(method="lac", by="class")
    )
    assert result.rule.thresholds == {"a": 0.02, "b": None}
    assert result.members[9:].all()


def test_aci_follows_a_drift_that_a_fixed_level_lags():
    probabilities, labels = dirichlet(1400, 1, (0.3,) * 5)
    labels[1000::3] = np.random.default_rng(0).integers(5, size=134)
    fixed, steered = (
        replay_sets(*cases(probabilities, labels), Recipe(method="lac", aci=aci)).members
        for aci in (False, True)
    )
    assert fixed[np.arange(1400), labels][1000:].mean() < 0.83
    assert steered[np.arange(1400), labels][1000:].mean() > 0.88


@pytest.mark.parametrize("method", SET_METHODS)
@pytest.mark.parametrize("by", [None, "class", "site"])
def test_no_look_ahead_and_the_rule_gives_the_replays_sets(method, by):
    probabilities, labels = dirichlet(300, 2, (3, 2, 1, 0.1))
    probabilities[::17] = np.nan
    probabilities[::5, 2] = np.nan
    day, recipe = np.arange(300) // 10, Recipe(method=method, by=by, aci=True)
    timeline, sets = cases(probabilities, labels, day=day)
    whole = replay_sets(timeline, sets, recipe).members
    for today in (2, 11, 29):
        changed = cases(probabilities, np.where(day >= today, 3 - labels, labels), day=day)
        assert (replay_sets(*changed, recipe).members == whole)[day <= today].all()
        rule = replay_sets(timeline.as_of(today * DAY), sets, recipe).rule
        stored = SetRule(**json.loads(json.dumps(rule.to_json(), allow_nan=False)))
        assert (stored.apply(sets) == whole)[day == today].all()


@pytest.mark.slow
@pytest.mark.parametrize(("size", "rank"), [(9, 9), (19, 18), (400, 361)])
def test_lac_on_digits_keeps_the_classes_above_the_ranked_probability(size, rank):
    model, (x, y), (x_new, _), log = digits(size)
    cut = np.sort(model.predict_proba(x)[np.arange(size), y])[::-1][rank - 1]
    found = replay_sets(*log, Recipe(method="lac")).members[size:]
    assert (found == (model.predict_proba(x_new) >= cut)).all()
