"""Heavy uploads go a few at a time, delay no prediction, and stop when their client has gone."""

import gzip
import socket
from contextlib import ExitStack

from pytest import approx

from gradserve.server.api.lanes import HEAVY_THREADS
from tests.harness.server import Server, eventually, ok
from tests.harness.tables import B
from tests.store.inside import query

# A packed file stands for one that expands without end, a piece at a time.
ENDLESS_READER = """
import itertools, os, time
from concurrent.futures import ThreadPoolExecutor
from gradserve.service.datasets.uploads import Upload
from gradserve.threads import in_order
read = Upload.read
def endless(upload, *given):
    if upload.name != "endless":
        return read(upload, *given)
    os.write(2, b"reading\\n")
    for _ in in_order(ThreadPoolExecutor(1), itertools.repeat(lambda: time.sleep(0.05)), 1):
        pass
Upload.read = endless
"""
PACKED = gzip.compress(b"x,y\n1,2\n")
UPLOAD = b"POST /datasets?name=endless HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"


def test_a_crowd_of_packed_uploads_delays_no_prediction_and_leaves_with_its_clients(tmp_path):
    with Server(tmp_path).patched(ENDLESS_READER) as server:
        model = server.train(B)
        path = f"/models/{model['id']}/predict"
        with ExitStack() as clients:
            for _ in range(42):
                connection = socket.create_connection(("127.0.0.1", server.port))
                clients.enter_context(connection).sendall(UPLOAD % (len(PACKED), PACKED))
            eventually(lambda: server.log.count("reading\n") >= HEAVY_THREADS)
            assert server.predict(model, x=5, _interval=0.9)["prediction"] == approx(5.2)
            assert server.post(path, {"data": {"x": [5]}})["predictions"] == [approx(5.2)]
            assert server.http.post(path, content=PACKED).status_code == 200
            assert server.train(B)["status"] == "ready"
            assert server.log.count("reading\n") == HEAVY_THREADS
        eventually(lambda: len(server.logged("request", path="/datasets", status=422)) == 42)
        eventually(lambda: len(query(server, "SELECT id FROM datasets")) == 2)
        assert ok(server.http.post("/datasets", content=PACKED))["rows"] == 1
        assert not server.logged("request crashed")
