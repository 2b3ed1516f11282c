"""Telling that a disk is full, and holding back the room that it takes to get out of that."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradserve.errors import Unavailable
from gradserve.limits import MIB

FULL_BELOW = 4 * MIB  # of free space, which is about one piece of a dataset
RESERVE = 16 * MIB
LOAN = MIB  # enough to start, or for a small transaction
_STEP = 64 * 1024


def is_full(folder: Path) -> bool:
    disk = os.statvfs(folder)
    out_of_inodes = disk.f_files > 0 and disk.f_favail == 0
    return out_of_inodes or disk.f_bavail * disk.f_frsize < FULL_BELOW


def disk_full() -> Unavailable:
    return Unavailable("disk_full", "The server's disk is full. Delete datasets, or add space.")


def for_lack_of_room(error: BaseException) -> bool:
    """By the message, since libraries in Rust pass on nothing else."""
    return any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT))


def size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


def fill(reserve: Path) -> None:
    """Make a file take up RESERVE bytes, or as much of that as there is room for."""
    with suppress(OSError), reserve.open("ab") as file:
        for start in range(file.tell(), RESERVE, _STEP):
            os.posix_fallocate(file.fileno(), start, _STEP)


@contextmanager
def lent(reserve: Path, size: int = LOAN) -> Iterator[None]:
    """No more than is needed, since another program may take it meanwhile and keep it."""
    with suppress(FileNotFoundError):
        os.truncate(reserve, max(size_of(reserve) - size, 0) // _STEP * _STEP)
    try:
        yield
    finally:
        fill(reserve)
