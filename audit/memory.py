"""Keeping the peaks of a long job's steps, or of a server's requests, from adding up."""

import ctypes
import gc
import sys

import pyarrow as pa


def release_memory() -> None:
    """Give freed memory to the system. Allocators keep it by thread and by kind of object."""
    gc.collect(1)
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc keeps the holes in its heap until it is asked
