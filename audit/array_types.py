"""Type names for numpy arrays. Only a type checker imports numpy for them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Ints = NDArray[np.int64]
    Bools = NDArray[np.bool_]
    Array = NDArray[Any]
    Vector = Array | pd.Series
else:
    Floats = Ints = Bools = Array = Vector = Any
