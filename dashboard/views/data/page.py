"""The Data page: loading a file, the loads so far, and exclusions."""

import pandas as pd

from covaudit.actions.audit import Audit
from covaudit.text.numbers import counted

from ... import picker, session, words
from ...parts import tabs
from ...words import tag
from . import exclusions, loads, series, upload
from . import tracks as track_tab


def render() -> None:
    exists = session.audit().has_store()
    every_load = session.cached(Audit.loads) if exists else pd.DataFrame()
    if every_load.empty:
        words.headline(
            "Load a forecast log to begin",
            detail="It needs a time, the bounds, their level and the actual. The actuals may come "
            "in a file of their own. To look around first, run "
            + tag("code", "covaudit demo")
            + ".",
        )
        upload.render()
        return
    tracks = session.cached(picker.track_names)
    standing = every_load[every_load["status"] == "standing"]
    rejected = int(standing["rejected"].sum())
    words.headline(
        f"{counted(int(tracks['forecasts'].sum()), 'forecast')} on {counted(len(tracks), 'track')}",
        detail=f"From {counted(len(standing), 'standing load')}, "
        f"which rejected {counted(rejected, 'row') if rejected else 'no rows'}.",
    )
    tabs(
        {
            "Upload": upload.render,
            "Loads": lambda: loads.render(every_load, upload.current().loads),
            "Series": series.render,
            "Tracks": lambda: track_tab.render(tracks),
            "Exclusions": lambda: exclusions.render(tracks),
        }
    )
