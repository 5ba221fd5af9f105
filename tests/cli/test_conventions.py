"""What every command has in common."""

import csv
import inspect
import io
import subprocess
import sys
from pathlib import Path

import pytest
from logs import hourly_log


@pytest.fixture
def loaded(cli):
    hourly_log(2, misses=[3], series="=1+1 \x1b[31m").to_csv("log.csv", index=False)
    assert cli("ingest", "log.csv", "--format", "json").json[0]["loaded"] == 48


def test_help_does_not_import_pandas():
    code = (
        "import sys, covaudit.cli.main; print({'pandas', 'numpy', 'sqlalchemy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_coverage_is_a_plain_function_even_once_its_namesake_module_is_imported():
    import covaudit.metrics.coverage
    from covaudit import coverage

    assert inspect.isfunction(covaudit.coverage)
    assert covaudit.coverage(hourly_log(1))["n"][0] == coverage(hourly_log(1))["n"][0] == 24


def test_without_a_store_a_question_says_so(cli):
    ran = cli("coverage")
    assert (ran.code, ran.out) == (3, "")
    assert "no store at covaudit.db" in ran.err
    assert not Path("covaudit.db").exists()


@pytest.mark.usefixtures("loaded")
class TestOutput:
    def test_json_is_strict_and_unrounded(self, cli):
        (row,) = cli("coverage", "--format", "json").json
        assert (row["picp"], row["horizon"]) == (47 / 48, None)
        assert cli("coverage", "--since", "2030-01-01", "--format", "json").json == []

    def test_csv_keeps_a_name_from_running_as_a_formula(self, cli):
        (row,) = csv.DictReader(io.StringIO(cli("coverage", "--format", "csv").out))
        assert row["series"].startswith("'=1+1")

    def test_the_table_shows_shares_and_no_control_codes(self, cli):
        out = cli("coverage").out
        assert "97.9%" in out
        assert "\x1b" not in out

    def test_the_store_may_be_named_in_three_ways(self, cli, monkeypatch):
        Path("covaudit.db").rename("other.db")
        assert cli("coverage", "--store", "other.db").code == 0
        assert cli("--store", "sqlite:///other.db", "coverage").code == 0
        monkeypatch.setenv("COVAUDIT_STORE", "other.db")
        assert cli("coverage").code == 0

    @pytest.mark.parametrize(
        ("content", "message"),
        [("[policy]\nflor = 0.8", "policy.flor is not a setting"), ("a = ", "not valid TOML")],
    )
    def test_a_mistake_in_the_settings_stops_the_command(self, cli, content, message):
        Path("covaudit.toml").write_text(content)
        ran = cli("coverage")
        assert ran.code == 2
        assert message in ran.err

    def test_exclusions_and_undo(self, cli):
        days = ("--since", "2024-01-01", "--until", "2024-01-01")
        added = cli(
            "exclusions", "add", *days, "--reason", "meter", "--author", "ops", "--format", "json"
        )
        assert added.json[0]["author"] == "ops"
        assert cli("coverage", "--format", "json").json[0]["excluded"] == 24
        assert cli("exclusions", "revoke", 1).code == 0
        assert cli("loads", "undo", 1).code == 0
        assert cli("loads", "list", "--format", "json").json[0]["status"] == "undone"
        assert cli("coverage", "--format", "json").json == []


def test_an_interrupted_command_does_not_exit_as_a_failing_track_does(cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("covaudit.actions.standing.StandingActions.list_checks", interrupt)
    assert cli("status").code == 130
