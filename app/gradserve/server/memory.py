"""How the allocators are to treat the buffers of pieces: glibc's, and polars' own jemalloc."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager, nullcontext

from gradserve.limits import MIB
from gradserve.service.backend import repeating

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as in malloc.h
KEPT_SECONDS = 5  # at most, for memory that has been freed


def reuse_buffers() -> None:
    """Let each piece have the memory that the last one freed, on whichever thread.

    Otherwise each thread keeps a heap, and the kernel clears its pages time and again. jemalloc
    reads its setting as polars is imported, and without a thread gives nothing back while idle.
    """
    if libc := _glibc():
        os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,background_thread:true")
        libc.mallopt(_ARENA_MAX, 1)
        libc.mallopt(_MMAP_THRESHOLD, 32 * MIB)
        libc.mallopt(_TRIM_THRESHOLD, 64 * MIB)


def giving_back() -> AbstractContextManager[None]:
    libc = _glibc()
    return repeating(lambda: libc.malloc_trim(0), KEPT_SECONDS) if libc else nullcontext()


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
