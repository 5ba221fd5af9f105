"""Keeping a long-running server as small as what it holds."""

import ctypes
import gc
import platform

import pyarrow as pa

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def hand_back() -> None:
    """Give freed memory to the system. Allocators keep it by thread, and each request or click
    may run in another, so their peaks would add up."""
    gc.collect(1)
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
