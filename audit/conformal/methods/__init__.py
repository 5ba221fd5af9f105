"""The registry of correction methods.

To add one, write `<name>.py` in this folder with a `METHOD` (see `base.py`), and list its name
here. Commands, settings and pages take it from there. A method's file is imported on first use, so
that `covaudit --help` can list the names without waiting for numpy.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from .base import BandMethod, Method, SetMethod

# The first of each is the default.
INTERVAL_METHODS = ("adaptive", "aci", "split", "normalized", "cqr", "weighted", "bootstrap")
SET_METHODS = ("lac", "aps", "raps")

METHOD_NAMES = (*INTERVAL_METHODS, *SET_METHODS)
# It reacts soonest and is quick to replay, so it is the second opinion on a band.
PLAIN_ACI = "aci"


@cache
def get_method(name: str) -> "Method":
    return cast("Method", import_module(f"{__name__}.{name}").METHOD)


def band_method(name: str) -> "BandMethod":
    return cast("BandMethod", get_method(name))


def set_method(name: str) -> "SetMethod":
    return cast("SetMethod", get_method(name))
