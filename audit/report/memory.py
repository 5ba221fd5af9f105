"""Keeping a large report's steps from adding up in memory."""

import ctypes
import sys

import pyarrow as pa


def release_memory() -> None:
    """Hand back what arrays have freed. Python's objects and the PDF's engine cannot reuse it."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc keeps the holes in its heap until it is asked
