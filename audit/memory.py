"""When freed memory goes back to the system: not between batches, but between long jobs."""

import ctypes
import gc
import sys

from .deferred import pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def reuse_memory() -> None:
    """Keep one batch's memory for the next, as fresh pages cost a command a fifth of its time."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_MMAP_THRESHOLD, 2**25)
        set_option(_M_TRIM_THRESHOLD, 2**27)


def release_memory() -> None:
    """Give freed memory to the system. Allocators keep it by thread and by kind of object."""
    gc.collect(1)
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # glibc keeps the holes in its heap until it is asked
