"""The first rows of a file as they were read, before any column has a role."""

import io

import pandas as pd

from ...settings.load_options import LoadOptions
from ..sources import naming
from .batches import cell_texts
from .content import Content
from .formats import file_grid
from .header import column_names


def first_rows(content: bytes, name: str, options: LoadOptions, *, count: int = 5) -> pd.DataFrame:
    """Every cell is text. Of columns that share a name, the last is kept."""
    held = Content(lambda: io.BytesIO(content), len(content), options.encoding)
    with naming(name):
        grid = file_grid(held, options, name)
        batch = next(grid.batches(), None) if grid.header else None
    cells = [cell_texts(column[:count]) for column in batch.columns] if batch else []
    return pd.DataFrame(dict(zip(column_names(grid.header), cells, strict=False)))
