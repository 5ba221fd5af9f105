"""One run of `check`, step by step."""

from collections.abc import Callable
from dataclasses import replace

from ..actors import Actor
from ..errors import CovauditError
from ..notifications.channels import ping
from ..notifications.dispatch import deliver
from ..settings.file import Settings
from ..store.engine import Store
from ..store.locks import job_lock
from ..store.monitors import Check, checks
from .evaluation import evaluate
from .recording import record


def run_check(
    store: Store,
    settings: Settings,
    *,
    actor: Actor,
    clock: Callable[[], int],
    sync_sources: Callable[[], list[CovauditError]],
    keep_up_corrections: Callable[[], None],
    issue_scheduled_reports: Callable[[], None],
) -> list[CovauditError]:
    """Run the seven steps, and return the errors that the check carried on past.

    The three steps that are passed in belong to packages which build on this one.
    """
    # 1. Sync. If a source fails, the check goes on with the data that it has.
    errors = sync_sources()
    if errors and not store.exists():
        raise errors[0]
    with store.read():  # says so if there is no store, before a lock is left beside it
        pass
    with job_lock(store, "check"):
        # 2. Advance the monitors, and 3. record their states, alerts and notices.
        check = _evaluate_and_record(store, settings, actor, clock())
        try:
            # 4. Expire, revise and propose corrections, and even if that fails 5. issue reports.
            try:
                keep_up_corrections()
            finally:
                issue_scheduled_reports()
        except CovauditError as error:
            errors.append(error)
        finally:
            # 6. Deliver. Nothing that went wrong since the alerts were recorded holds them back.
            undelivered = deliver(store, settings.routes, clock())
        # 7. The heartbeat says that alerts can be relied on, so any problem withholds it.
        problems = [str(error) for error in errors]
        if undelivered:
            problems.append(
                f"{undelivered:,} of the notifications could not be delivered, and will be tried "
                "again. The list of deliveries says why."
            )
        if not problems and settings.heartbeat and (failure := ping(settings.heartbeat)):
            problems.append(f"The heartbeat failed. {failure.reason}")
        with store.write() as connection:
            checks.save(connection, [replace(check, finished_at=clock(), problems=problems)])
    return errors


def _evaluate_and_record(store: Store, settings: Settings, actor: Actor, now: int) -> Check:
    """The long part reads a snapshot, so that loads and people wait only for the writing."""
    with store.read() as connection:
        evaluation = evaluate(connection, settings.policy, now)
    with store.write() as connection:
        return record(connection, evaluation, settings, actor=actor, now=now)
