"""Memory for the encoded facts of evicted files, in queries that visit many files.

CPython returns little of its peak heap to the system, so a long-running process would otherwise keep that memory.
"""

from mmap import mmap

_BLOCK_BYTES = 1 << 20


class PageAllocator:
    """Stores bytes in anonymous memory maps, which return to the system when they are freed."""

    _free = memoryview(b"")

    def store_bytes(self, data: bytes) -> memoryview:
        if len(data) > len(self._free):
            self._free = memoryview(mmap(-1, max(len(data), _BLOCK_BYTES)))
        stored, self._free = self._free[: len(data)], self._free[len(data) :]
        stored[:] = data
        return stored
