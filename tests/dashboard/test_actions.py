"""Every action on every page in a real browser: after a change by someone else, double clicked,
and in a tab that has been signed out. One server and one tab serve them all."""

import ast
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from browser import choose, copy_store, follow, settle
from playwright.sync_api import expect
from receivers import Receiver
from signed_in import APPROVER, signed_in_site
from timelines import BROKEN, HEALTHY, log_of

from covaudit.actions.audit import Audit
from covaudit.actors import Actor

VIEWS = Path(__file__).parents[2] / "dashboard" / "views"
TODAY = pd.Timestamp.now("UTC").date()
FIRST = TODAY - pd.Timedelta(days=40)
NORTH, SOUTH = {"series": "north"}, {"series": "south"}
TRACKS = "data?tab=Tracks"
RECALIBRATE = "recalibrate?series=north&method=aci"
CHANGED = "has changed since you looked"


def log(series, *stretches, **columns):
    """From 40 days ago."""
    return log_of(*stretches or [(40, HEALTHY)], series=series, start=FIRST, **columns)


def button(tab, label):
    name = re.compile(rf"^(\w+ )?{label}( expand_more)?$")  # an icon's name may stand beside it
    return tab.get_by_role("button", name=name).locator("visible=true").first


def click(label):
    return lambda tab: button(settle(tab), label).dblclick()


def open_form(label):
    return lambda tab: button(tab, label).click()


def write(label, text):
    return lambda tab: tab.get_by_role("textbox", name=label, exact=True).first.fill(text)


def pick(label, option):
    def step(tab):
        choose(tab, re.compile(rf"\b{label}$"), option)
        tab.keyboard.press("Tab")

    return step


def type_day(label, day, *, enter=True):
    def step(tab):
        box = tab.get_by_test_id("stDateInput").filter(has_text=label)
        box.get_by_role("spinbutton").first.click()
        tab.keyboard.type(str(day).replace("-", ""))
        if enter:
            tab.keyboard.press("Enter")

    return step


def upload(tab):
    content = log("east", (1, HEALTHY)).to_csv(index=False).encode()
    file = {"name": "east.csv", "mimeType": "text/csv", "buffer": content}
    tab.locator("input[type=file]").set_input_files(file)


def exclude(audit):
    return audit.exclude(since=FIRST, until=FIRST, reason="outage")


def silence(audit):
    audit.silence(where=SOUTH, reason="noisy", lasts="1d")


def retire(audit):
    audit.retire(where=SOUTH, on=FIRST)


def discard(audit):
    audit.discard(*audit.deliveries(failed=True)["id"])


def add_series(audit):
    audit.ingest(log("east", (2, HEALTHY)))


def raise_an_alert(series, level):
    def change(audit):
        before = len(audit.alerts())
        audit.ingest(log(series, (30, HEALTHY), (10, BROKEN), level=level))
        audit.check()
        assert len(audit.alerts()) == before + 1

    return change


def nothing(audit):
    pass


@dataclass
class Action:
    """`steps` lead up to the button, whose `effect` is an event's type, "check" or "sent".

    `rival` is what a colleague does before the click, which is then refused with `refusal`. If that
    is None, the change does not concern the action, which must go ahead as it was shown.
    """

    module: str
    page: str
    steps: list[Callable]
    button: str
    effect: str
    rival: Callable
    refusal: str | None = CHANGED
    given: Callable = nothing
    times: int = 1


EXCLUSION = [
    pick("Series", "north"),
    type_day("First day", FIRST),
    type_day("Last day", FIRST),
    write("Reason for excluding", "meter swap"),
]
ACTIONS = {
    "check": Action(
        *("overview/page", "", [], "Run check and notify", "check"),
        rival=Audit.check,
        refusal="A check has run since you looked",
        given=add_series,
    ),
    "acknowledge": Action(
        *("alerts/cards", "alerts?alert=1", [open_form("Acknowledge")], "Stop the reminders"),
        effect="alert.acknowledged",
        rival=lambda audit: audit.resolve(1),
    ),
    "acknowledge all": Action(
        *("alerts/cards", "alerts", [open_form("Acknowledge all 2")], "Stop the reminders"),
        effect="alert.acknowledged",
        times=2,
        given=raise_an_alert("east", 0.85),
        rival=raise_an_alert("west", 0.95),
        refusal=None,
    ),
    "resolve": Action(
        *("alerts/cards", "alerts?alert=1", [open_form("Resolve")], "Close it now"),
        effect="alert.dismissed",
        rival=lambda audit: audit.acknowledge(1),
    ),
    "silence an alert": Action(
        *("alerts/silences", "alerts?alert=1", [open_form("Silence"), write("Reason", "known")]),
        *("Mute it", "silence.added"),
        rival=lambda audit: audit.resolve(1),
    ),
    "add a silence": Action(
        *(
            "alerts/silences",
            "alerts?tab=Silences",
            [pick("Series", "south"), write("Reason", "x")],
        ),
        *("Mute what matches", "silence.added"),
        rival=silence,
    ),
    "end a silence": Action(
        *("alerts/silences", "alerts?tab=Silences", [], "End it", "silence.ended"),
        given=lambda audit: (silence(audit), silence(audit)),
        rival=lambda audit: (audit.unsilence(1), audit.unsilence(2)),
    ),
    "send a test": Action(
        *("alerts/delivery", "alerts?tab=Delivery", [], "Send a test to each route", "sent"),
        rival=discard,
        refusal=None,
    ),
    "send again": Action(
        *("alerts/delivery", "alerts?tab=Delivery", [], "Send the waiting ones now", "sent"),
        rival=discard,
    ),
    "discard": Action(
        *("alerts/delivery", "alerts?tab=Delivery"),
        [open_form("Discard…"), pick("Notifications", re.compile("UTC")), click("Discard them")],
        *("Confirm", "message.discarded"),
        rival=discard,
    ),
    "propose": Action(
        *("recalibrate/cards", "recalibrate?series=south", [], "Propose", "correction.proposed"),
        rival=lambda audit: audit.propose(where=SOUTH),
    ),
    "approve": Action(
        *("recalibrate/cards", RECALIBRATE, [], "Approve", "correction.approved"),
        rival=lambda audit: audit.decline(1),
        refusal="declined",
    ),
    "turn down": Action(
        *("recalibrate/cards", RECALIBRATE, [], "Turn down", "correction.declined"),
        rival=lambda audit: audit.approve(1),
        refusal="approved",
    ),
    "revoke a correction": Action(
        *("recalibrate/cards", RECALIBRATE, [click("Revoke")], "Confirm", "correction.revoked"),
        given=lambda audit: audit.approve(1),
        rival=lambda audit: audit.revoke(1),
        refusal="revoked",
    ),
    "issue a report": Action(
        *("reports/page", "reports", [pick("Series", "south"), click("Issue report")], "Confirm"),
        effect="report.issued",
        rival=lambda audit: audit.report("rival.zip", where=NORTH, since=FIRST, until=FIRST),
    ),
    "load": Action(
        *("data/upload", "data", [upload], "Load", "load.added"),
        rival=add_series,
        refusal="would now give 0 rows loaded",
    ),
    "undo": Action(
        *("data/loads", "data?tab=Loads", [click("Undo load 2")], "Confirm", "load.undone"),
        rival=lambda audit: audit.undo(2),
    ),
    "exclude": Action(
        *("data/exclusions", "data?tab=Exclusions", [*EXCLUSION, click("Exclude")], "Confirm"),
        effect="exclusion.added",
        rival=exclude,
    ),
    "revoke an exclusion": Action(
        *("data/exclusions", "data?tab=Exclusions", [pick("Exclusion", "2: "), click("Revoke")]),
        *("Confirm", "exclusion.revoked"),
        given=lambda audit: (exclude(audit), exclude(audit)),
        rival=lambda audit: audit.revoke_exclusion(2),
    ),
    "retire": Action(
        *("data/tracks", TRACKS, [pick("Series", "south"), click("Retire")], "Confirm"),
        effect="track.retired",
        rival=retire,
    ),
    "retire as suggested": Action(
        *("data/tracks", TRACKS, [click("Retire 1 track")], "Confirm", "track.retired"),
        given=lambda audit: audit.ingest(log("south", (20, HEALTHY), model="old", level=0.91)),
        rival=lambda audit: audit.retire(where={"model": "old"}),
    ),
    "reinstate": Action(
        *("data/tracks", TRACKS, [pick("Series", "south")], "Reinstate", "track.reinstated"),
        given=retire,
        rival=lambda audit: audit.reinstate(where=SOUTH),
    ),
    "reinstate as suggested": Action(
        *("data/tracks", TRACKS, [], "Reinstate 1 track", "track.reinstated"),
        given=retire,
        rival=lambda audit: audit.reinstate(where=SOUTH),
    ),
    "rename": Action(
        *("data/tracks", TRACKS, [write("Present name", "south"), write("New name", "coast")]),
        *("Rename", "series.renamed"),
        rival=lambda audit: audit.rename("south", "bay"),
    ),
    "declare a fact": Action(
        *("data/series", "data?tab=Series"),
        [pick("Series", "south"), write("Unit", "MW"), click("Preview")],
        *("Confirm", "series.declared"),
        rival=lambda audit: audit.set_series("south", unit="kW"),
    ),
    "explain an exception": Action(
        *("track/exceptions", f"track?tab=Exceptions&series=south&since={FIRST}&until={FIRST}"),
        [open_form("Explain"), write("What happened?", "a storm")],
        *("Record the explanation", "exception.explained"),
        rival=lambda audit: audit.explain(where=SOUTH, since=FIRST, until=FIRST, note="fog"),
    ),
}


class Stage:
    """The signed-in tab, a colleague on the same store, and what has been done to it."""

    def __init__(self, site, tab, receiver):
        self.site, self.tab, self.receiver = site, tab, receiver
        self.colleague = site.audit.acting_as(Actor("colleague"))
        self._cookies, self._first = tab.context.cookies(), self.snapshot()

    def snapshot(self):
        copy_store(self.site.audit.store.path, copy := sqlite3.connect(":memory:"))
        return copy

    def open(self, page, given=nothing, snapshot=None):
        """On the store as it first was, or as in `snapshot`, which also signs the tab in again.

        The way there is by a page without forms, which empties them.
        """
        self.tab.keyboard.press("Escape")
        # A page that notices the older store redraws, which cancels a link followed just then.
        # Only a test's first visit may find the tab signed out, and so cannot leave beforehand.
        if snapshot:
            follow(self.tab, "compare?series=none")
        copy_store(snapshot or self._first, self.site.audit.store.path)
        self.tab.context.add_cookies(self._cookies)
        if not snapshot:
            follow(self.tab, "compare?series=none")
        given(self.colleague)
        return follow(self.tab, page)

    def done(self):
        audit = self.site.audit
        events = audit.events()
        own = events["type"][events["actor"] == APPROVER["email"]]
        return Counter(
            [*own, *["check"] * len(audit.checks()), *["sent"] * len(self.receiver.requests)]
        )

    def outcome(self):
        expect(self.tab.locator(".cv-outcome")).to_be_visible()
        return settle(self.tab).locator(".cv-outcome").inner_text()


@pytest.fixture(scope="module")
def stage(browser, tmp_path_factory):
    """North has alert 1 open and correction 1 proposed, and the one route is down."""
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).chdir(tmp_path_factory.mktemp("stage"))
        receiver, store = stack.enter_context(Receiver()), Path("store.db").absolute()
        receiver.status = 503
        with Audit(store, config=os.devnull) as audit:
            audit.ingest(log("north", (33, HEALTHY), (7, BROKEN)))
            audit.ingest(log("south", model="other", level=0.91))
        route = f"[[routes]]\nwebhook = '{receiver.url}'\ntypes = ['alert.fired']"
        site = stack.enter_context(signed_in_site(store, route))
        site.audit.check()
        if site.audit.corrections().empty:
            site.audit.propose(where=NORTH)
        tab = site.tab(browser, "planner")
        stack.callback(tab.context.close)
        yield Stage(site, tab, receiver)


def test_every_button_that_acts_is_in_the_table():
    def buttons(path):
        calls = (
            node.func for node in ast.walk(ast.parse(path.read_text())) if hasattr(node, "func")
        )
        return sum(ast.unparse(call) == "form.button" for call in calls)

    drawn = {f"{path.parent.name}/{path.stem}": buttons(path) for path in VIEWS.glob("*/*.py")}
    assert not Counter(drawn) - Counter(action.module for action in ACTIONS.values())


@pytest.mark.slow
@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_an_action_is_on_what_was_shown_once_and_signed_in(stage, action):
    tab = stage.open(action.page, action.given)
    start = stage.snapshot()

    def ready():
        for step in action.steps:
            step(tab)
        expect(button(tab, action.button)).to_be_enabled()
        return button(settle(tab), action.button).element_handle()

    last = ready()
    action.rival(stage.colleague)
    before = stage.done()
    last.click()
    said = stage.outcome()
    if action.refusal:
        assert action.refusal in said
        assert stage.done() == before
    else:
        assert (stage.done() - before)[action.effect] == action.times, said

    stage.open(action.page, snapshot=start)
    last, before = ready(), stage.done()
    # The page ignores the second half of a real double click. The server must ignore the others.
    last.evaluate("b => b.addEventListener('click', () => setTimeout(() => b.click()), {once: 1})")
    last.dblclick()
    said = stage.outcome()
    assert (stage.done() - before)[action.effect] == action.times, said
    assert "othing was done" not in said

    stage.open(action.page, snapshot=start)
    last, before = ready(), stage.done()
    stage.site.sign_out_elsewhere(tab)
    last.evaluate("button => button.click()")  # the tab may notice by itself, and take it away
    expect(tab.get_by_text("No click since then has changed anything")).to_be_visible()
    assert stage.done() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "steps", "label", "table", "column"),
    [
        ("data?tab=Exclusions", EXCLUSION, "Exclude", Audit.exclusions, "scope"),
        ("reports", [pick("Series", "north")], "Issue report", Audit.reports, "selection"),
    ],
    ids=["exclusion", "report"],
)
def test_a_chosen_series_outlasts_a_load_that_adds_one(stage, page, steps, label, table, column):
    tab = stage.open(page)
    for step in steps:
        step(tab)
    days = tab.get_by_role("spinbutton").all_inner_texts()
    stage.colleague.ingest(log("east", (100, HEALTHY)))  # which moves the report's default month
    button(tab, label).click()
    button(tab, "Confirm").wait_for()
    assert settle(tab).get_by_role("spinbutton").all_inner_texts() == days
    button(tab, "Confirm").click()
    stage.outcome()
    assert table(stage.site.audit)[column].tolist() == ["series=north"]


@pytest.mark.slow
@pytest.mark.parametrize("day", ["2099-01-31", "1066-01-31"])
def test_a_report_date_out_of_range_issues_nothing(stage, day):
    tab = stage.open("reports")
    type_day("Last day", day, enter=False)(tab)
    button(tab, "Issue report").click()
    assert day in stage.outcome()
    expect(button(tab, "Confirm")).to_have_count(0)
    assert stage.site.audit.reports().empty
