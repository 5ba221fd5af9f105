"""numpy, pandas, Arrow and scipy's special functions, imported on first use.

They take longer to import than `status` takes in all. A module that a quick command imports takes
them from here, postpones its annotations, and uses them only inside its functions.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["np", "pa", "pc", "pd", "special"]


class _Deferred:
    """Not `importlib.util.LazyLoader`, which before Python 3.12 is not safe among threads."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self._module), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc
    from scipy import special
else:
    np, pd, pa, pc = map(_Deferred, ("numpy", "pandas", "pyarrow", "pyarrow.compute"))
    special = _Deferred("scipy.special")
