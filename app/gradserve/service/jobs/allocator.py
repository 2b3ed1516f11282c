"""How the C library is to treat the buffers of pieces."""

import ctypes
import platform

from gradserve.limits import MIB

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as in malloc.h


def reuse_buffers() -> None:
    """Let each piece have the memory that the last one freed, on whichever thread.

    Otherwise glibc keeps a heap for each thread, and has the kernel clear its pages time and again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)
        mallopt(_MMAP_THRESHOLD, 32 * MIB)
        mallopt(_TRIM_THRESHOLD, 64 * MIB)
