"""Monitoring and coverage audit for forecast intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import CovauditError, ForbiddenError, InputError, NoStoreError, UnreachableError

if TYPE_CHECKING:
    from .actions.audit import Audit
    from .api import coverage, open
    from .conformal.rank import conformal_quantile

__all__ = [
    "Audit",
    "CovauditError",
    "ForbiddenError",
    "InputError",
    "NoStoreError",
    "UnreachableError",
    "conformal_quantile",
    "coverage",
    "open",
]

# Imported on first use, so that `covaudit --help` does not wait for pandas.
_HOMES = {
    "Audit": ".actions.audit",
    "conformal_quantile": ".conformal.rank",
    "coverage": ".api",
    "open": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'covaudit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
