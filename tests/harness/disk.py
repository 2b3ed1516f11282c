"""A small disk that can really fill up: a tmpfs in a mount namespace of its own."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.process import Process
from tests.harness.server import eventually


def need_namespaces():
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("there are no namespaces")


class SmallDisk(Process):
    """Mounted at `folder`/data, for the commands that it `holds`. From outside it is at `path`."""

    def __init__(self, folder, megabytes):
        need_namespaces()
        mount = f"mkdir -p data && mount -t tmpfs -o size={megabytes}m tmpfs data"
        script = f"{mount} && echo mounted && exec sleep infinity"
        super().__init__(folder, "unshare", "-rm", "sh", "-c", script)

    def start(self):
        super().start()
        eventually(lambda: "mounted" in self.log)
        self.path = Path(f"/proc/{self.process.pid}/root{self.folder}/data")

    def holds(self, process):
        enter = ["nsenter", f"--target={self.process.pid}", "-U", "-m", "--preserve-credentials"]
        process.command[:0] = enter
        return process

    def fill(self, leaving=0):
        """As another program would."""
        with suppress(OSError), (self.path / "filler").open("ab", buffering=0) as filler:
            while (room := self.free - leaving) > 0:
                filler.write(bytes(min(room, 2**20)))

    def empty(self):
        (self.path / "filler").unlink()

    @property
    def free(self):
        disk = os.statvfs(self.path)
        return disk.f_bavail * disk.f_frsize
