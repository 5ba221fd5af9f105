"""Paths as users give them."""

import os
from pathlib import Path


def user_path(given: str | Path) -> Path:
    """With ~ expanded. Unlike `Path.expanduser`, it takes a name such as ~$log.xlsx as it is."""
    return Path(os.path.expanduser(given))
