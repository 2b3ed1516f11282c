"""`serve` ends within its grace, whatever a request's thread is doing."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.server import Server, eventually
from tests.harness.tables import B

STUCK_READER = """
import ctypes, os
from gradserve.service.datasets.uploads import Upload
Upload.read = lambda *_: (os.write(2, b"stuck\\n"), ctypes.{library}(None).sleep(600))
"""


@pytest.mark.parametrize(
    ("library", "status"),
    [("CDLL", 0), ("PyDLL", -signal.SIGKILL)],
    ids=["beside other threads", "holding the interpreter's lock"],
)
def test_a_reader_that_never_ends_does_not_keep_serve_running(tmp_path, library, status):
    server = Server(tmp_path, "--workers", 0, grace_seconds=1)
    with server.patched(STUCK_READER.format(library=library)), ThreadPoolExecutor() as pool:
        pool.submit(server.http.post, "/datasets", json={"data": B})
        eventually(lambda: "stuck" in server.log)
        assert server.stop() == status
