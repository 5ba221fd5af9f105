"""The docs must match the product."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from covaudit.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = Path(sys.executable).parent
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_the_command_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "commands.py"))["reference"]()
    assert (ROOT / "docs" / "commands.md").read_text().strip() == generated.strip(), (
        "Run `make docs`."
    )


@each_page
def test_commands_in_the_docs_exist_with_their_options(page):
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"(?:^|^\$ |`)covaudit ([a-z][^`\n|>#]*)", text, re.M):
        command, words = app, shlex.split(line)
        if page.name == "commands.md" or (
            words[0] not in command.commands and f"`covaudit {line}" not in text
        ):
            continue  # a sentence that starts with the product's name
        while words and hasattr(command, "commands") and words[0][0].islower():
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {
            name for option in command.params for name in (*option.opts, *option.secondary_opts)
        }
        used = {
            word.strip("[]").split("=")[0] for word in words if word.lstrip("[").startswith("--")
        }
        assert used <= known | {"--help"}, line


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, target


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[1:]}


@pytest.mark.slow
def test_getting_started_runs_as_written():
    page = ROOT / "docs" / "getting-started.md"
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    said = []
    for program, language in ((["bash", "-e"], "sh"), ([sys.executable], "python")):
        code = "\n".join(blocks(page, language))
        done = subprocess.run(
            [*program, "-c", code], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        said.append(done.stdout)
    assert all(re.search(r"Inland.*\balert\b", output) for output in said)


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["grid", "retail", "var"])
def test_a_guide_runs_and_prints_what_it_shows(guide, cli):
    """In the output that a guide shows, `...` stands for anything within a line."""
    page = ROOT / "docs" / f"guide-{guide}.md"
    runpy.run_path(str(ROOT / "examples" / "guide_logs.py"), run_name="__main__")
    Path("covaudit.toml").write_text("\n".join(blocks(page, "toml")))
    _, *steps = "".join(blocks(page, "console")).split("$ covaudit ")
    assert steps
    for command, *shown in map(str.splitlines, steps):
        ran = cli(*shlex.split(command))
        assert ran.code == 0, ran.err
        printed = re.sub(" +", " ", ran.out + ran.err)
        for line in shown:
            parts = (re.escape(" ".join(part.split())) for part in line.split("..."))
            assert re.search(".*".join(parts), printed), f"{line}\nis not in\n{ran.out}"
