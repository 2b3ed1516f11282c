"""A store that is slow, busy or cut off, played by a small server. Seconds are scaled down."""

import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gradserve.errors import Unavailable
from gradserve.store import s3
from gradserve.store.storage import Storage

SILENCE = 1.0
CONTENT = secrets.token_bytes(100_000)


class Store(BaseHTTPRequestHandler):
    """It holds one object, and has no bulk delete."""

    def answer(self, status, length=0, **headers):
        self.send_response(status)
        usual = {"Content-Length": length, "ETag": '"1"', "Last-Modified": self.date_time_string()}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def do_HEAD(self):
        self.server.awake.wait()
        self.answer(404)

    def do_PUT(self):
        self.server.awake.wait()
        body, size = b"", int(self.headers["Content-Length"])
        while len(body) < size:
            body += self.rfile.read(min(size - len(body), 10_000))
            time.sleep(self.server.pause)
        if self.server.refusals:
            self.server.refusals -= 1
            return self.answer(503)
        self.server.stored = body
        return self.answer(200)

    def do_GET(self):
        """Half of the object at a time."""
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")[0])
        span = {"Content-Range": f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}"}
        self.answer(206 if start else 200, len(CONTENT) - start, **span)
        self.wfile.write(CONTENT[start : start + len(CONTENT) // 2])
        time.sleep(SILENCE / 2)  # past the client's own time for retries

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(405)

    def do_DELETE(self):
        self.server.deleted.append(self.path.removeprefix("/bucket/"))
        self.answer(204)

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    request_queue_size = 64
    pause = refusals = 0

    def handle_error(self, *_):
        """A client that has given up."""


@pytest.fixture
def store(monkeypatch):
    with Listener(("127.0.0.1", 0), Store) as server:
        server.awake, server.deleted = threading.Event(), []
        server.awake.set()
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        monkeypatch.setattr(s3, "SILENCE", SILENCE)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        s3.client.cache_clear()
        yield server
        s3.client.cache_clear()
        server.awake.set()
        server.shutdown()


BUCKET = Storage.at("s3://bucket")


def test_a_slow_and_steady_put_goes_through(store):
    store.pause = SILENCE / 6
    BUCKET.put("key", CONTENT)
    assert store.stored == CONTENT


def test_a_put_to_a_silent_store_is_given_up(store):
    store.awake.clear()
    began = time.monotonic()
    with pytest.raises(Unavailable):
        BUCKET.put("key", CONTENT)
    assert time.monotonic() - began < len(CONTENT) / s3.SLOWEST


def test_a_store_that_asks_for_less_is_asked_again_for_longer(store):
    store.refusals = 8  # more than the client's own tries
    BUCKET.put("key", b"content")
    assert store.stored == b"content"


def test_throttling_is_not_waited_out_for_ever(store, monkeypatch):
    monkeypatch.setattr(s3, "THROTTLING", 0)
    store.refusals = 1000
    with pytest.raises(Unavailable):
        BUCKET.put("key", b"content")


def test_a_download_that_is_cut_late_is_resumed(store):
    with BUCKET.reading("key") as content:
        assert content == CONTENT


@pytest.mark.parametrize("count", [1, s3.FEW + 1])
def test_deleting_needs_no_bulk_delete(store, count):
    s3.delete(BUCKET.url, keys := [f"key{number}" for number in range(count)])
    assert sorted(store.deleted) == sorted(keys)
