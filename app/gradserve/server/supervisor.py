"""Child processes that are started again whenever they end."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

import structlog


class Supervisor:
    def __init__(self, grace: float) -> None:
        self._grace = grace  # seconds that a child has to end
        self._stopping, self._deadline = False, math.inf
        self._children: dict[object, subprocess.Popen[bytes]] = {}
        self._threads: list[threading.Thread] = []

    def start(self, *arguments: str, descriptors: Sequence[int] = ()) -> None:
        module = [sys.executable, "-P", "-m", "gradserve"]  # -P keeps this folder off the path
        command = [*module, *arguments, "--parent", str(os.getpid())]
        thread = threading.Thread(target=self._keep_running, args=(command, descriptors))
        self._threads.append(thread)
        thread.start()

    def stop(self) -> None:
        """Returns at once, so a signal handler may call it."""
        self._stopping = True
        self._deadline = min(self._deadline, time.monotonic() + self._grace)
        for child in list(self._children.values()):
            child.terminate()

    def join(self) -> None:
        for thread in self._threads:
            thread.join(max(self._deadline - time.monotonic(), 0))
        for child in self._children.values():
            child.kill()

    def _keep_running(self, command: list[str], descriptors: Sequence[int]) -> None:
        while not self._stopping:
            began = time.monotonic()
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)
            self._children[threading.current_thread()] = child
            if self._stopping:  # told while it was starting
                child.terminate()
            status = child.wait()
            if not self._stopping:
                structlog.get_logger().warning("process ended", pid=child.pid, status=status)
                time.sleep(max(began + 1 - time.monotonic(), 0))  # no tight loop of crashes
