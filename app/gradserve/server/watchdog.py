"""Kills a process that outstays its grace.

One thread in a library's loop can keep all the others from running, even a signal's handler. So
this is a process of its own, and hears of the signal from the interpreter's handler in C.
"""

import os
import select
import signal
import sys
import time

LAST_WORDS = 2  # seconds past its grace that a process has to tidy up, before it is killed


def start(seconds: float) -> int:
    """A descriptor for `signal.set_wakeup_fd`. This process has `seconds` from the first byte."""
    heard, told = os.pipe()
    os.set_blocking(told, False)
    # Run as a bare script, it takes a hundredth of a second and a few megabytes.
    command = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(seconds)]
    os.posix_spawn(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, heard, 0)])
    os.close(heard)
    return told


def _watch(parent: int, seconds: float) -> None:
    os.closerange(3, 1024)  # such as the listening socket, which must close with its server
    for number in (signal.SIGINT, signal.SIGTERM):  # which may be sent to the whole group
        signal.signal(number, signal.SIG_IGN)
    alive = os.read(0, 100)  # the pipe closes as the parent ends
    deadline = time.monotonic() + seconds
    while alive and select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
        alive = os.read(0, 100)
    if alive and os.getppid() == parent:
        os.kill(parent, signal.SIGKILL)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), float(sys.argv[2]))
