"""Questions asked of the store or of a DataFrame.

Python binds `covaudit.coverage` to this package as soon as it is imported, which would hide the
function of that name. So the package itself is callable, as `covaudit.api.coverage`.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return import_module("..api", __name__).coverage(*arguments, **options)


sys.modules[__name__].__class__ = _Callable
