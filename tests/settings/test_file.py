from pathlib import Path

import pytest

from covaudit.errors import InputError
from covaudit.settings.file import read_settings


def read(text):
    Path("settings.toml").write_text(text, "utf-8")
    return read_settings(Path("settings.toml"))


def test_a_later_override_wins_and_leaves_the_rest():
    policy = read(
        "[policy]\nwindow = 5\n"
        "[[policy.overrides]]\nmatch = { region = ['east', 'west'] }\nfloor = 80\noverdue = '3d'\n"
        "[[policy.overrides]]\nmatch = { level = '90%' }\nfloor = 0.85\n"
    ).policy
    rules = policy.rules({"region": "west", "level": "0.9"})
    assert (rules.window, rules.floor_for(0.9), rules.overdue_for(3600)) == (5, 0.85, 259200)
    assert rules.floor_for(0.5) == pytest.approx(1 / 3)
    assert policy.rules({"level": "0.8"}).floor is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[policy]\nflor = 0.8", "policy.flor is not a setting"),
        ("[policy]\noverdue = 'soon'", "not a duration"),
        ("[policy]\nfalse_alerts_per_year = nan", "false_alerts_per_year"),
        ("[[policy.overrides]]\nfloor = 0.8", "match"),
        ("[[routes]]\nname = 'ops'", "exactly one of"),
        ("[[routes]]\nwebhook = 'file:///tmp/x'", "http://"),
        ("[[routes]]\napprise_env = 'mailto://me:hunter2@host'", "name of an environment variable"),
        (
            "[[routes]]\nwebhook = 'http://a'\nsecret_env = 'whsec_hunter2'",
            "name of an environment",
        ),
        ("[[routes]]\nwebhook = 'http://a'\n" * 2, "its own name"),
        ("[heartbeat]", "exactly one of"),
        ("[heartbeat]\nurl = 'http://me:hunter2/x@host'", "any port by number"),
        ("[routes]\nname = 'ops'", "routes: .*double brackets"),
        ("[policy]\nwindow =\u00a07", "line 2.* no-break space"),
        ("[corrections]\nrows_per_check = 1" + "0" * 30, "should be less than"),
        ("[[policy]]", "policy: It must be a table"),
        ("[policy]\nwindow = true", "policy.window: It is not a switch"),
        ("[[sources]]\noverlap = '999999999w'", "over 1,000 years"),
        ("[reports]\ntolerance = 'x%'", "a percentage such as"),
        ('[reports]\nkey_file = "a\\u0000"', "holds the character"),
        (
            "[[corrections.overrides]]\nmatch.model = 'a'\nminimum = 5\nmaximum = 5",
            r"overrides\[1\]: The minimum is not under its maximum",
        ),
        pytest.param("a = " + "[" * 5000, "nested deeper", id="deep list"),
        pytest.param("a" + ".a" * 500_000 + " = 1", "nested deeper", id="long key"),
        pytest.param("a = " + "1" * 5000, "not valid TOML", id="long number"),
        pytest.param("#" * (2**24 + 1), "over 16 MB", id="large file"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_echoed(text, cause):
    with pytest.raises(InputError, match=cause) as refused:
        read(text)
    assert "hunter2" not in str(refused.value)


def test_limits_may_cross_between_tables_that_another_override_reconciles(tmp_path):
    (tmp_path / "covaudit.toml").write_text(
        "[corrections]\nmaximum = 100\n"
        "[[corrections.overrides]]\nmatch.series = 'big'\nmaximum = 5000\n"
        "[[corrections.overrides]]\nmatch = { series = 'big', model = 'm' }\nminimum = 200"
    )
    settings = read_settings(tmp_path / "covaudit.toml")
    rules = settings.corrections.rules({"series": "big", "model": "m"})
    assert (rules.minimum, rules.maximum) == (200, 5000)
