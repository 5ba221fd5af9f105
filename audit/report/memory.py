"""Keeping a large report's steps from adding up in memory."""

import pyarrow as pa


def release_memory() -> None:
    """Hand back what arrays have freed. Python's objects and the PDF's engine cannot reuse it."""
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
