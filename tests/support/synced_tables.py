"""An audit that syncs one table, `log`."""

import time
from pathlib import Path

from audited_in_place import settings_text

from covaudit.actions.audit import Audit


def synced(url, store="store.db", *, clock=time.time, more="", **entry):
    """`more` is the rest of the settings."""
    config = Path("covaudit.toml")
    config.write_text(settings_text(url, **{"name": "log", "in_place": False} | entry) + more)
    return Audit(store, config=config, clock=clock)


def counts(audit):
    """Of one sync: loaded, duplicate and rejected."""
    [pulled] = audit.sync().to_dict("records")
    assert not pulled["error"], pulled["error"]
    return pulled["loaded"], pulled["duplicate"], pulled["rejected"]
