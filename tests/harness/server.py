"""gradserve as real processes."""

import json
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

from tests.harness.process import Process

GRADSERVE = str(Path(sys.executable).with_name("gradserve"))

ENDLESS = {"max_iterations": 10_000_000, "tolerance": 0}  # options that outlast any test


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=30, pause=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(pause)
    return value


class Gradserve(Process):
    """A gradserve command, with its data in `folder`/data."""

    def __init__(self, folder, *arguments, **settings):
        self.data_dir = Path(folder) / "data"
        super().__init__(folder, GRADSERVE, *arguments, **{"data_dir": self.data_dir, **settings})

    def run(self):
        """To its end. Returns the exit status."""
        with self:
            return self.process.wait(120)

    def patched(self, code):
        """Run this Python first, in this process though not in its children."""
        main = f"{code}\nfrom gradserve.cli import main; main()"
        self.command[:1] = [sys.executable, "-c", main]
        return self

    def logged(self, event, **fields):
        """The log's entries for an event that have these fields."""
        entries = (json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in entries if entry.items() >= {"event": event, **fields}.items()]


class Server(Gradserve):
    """`gradserve serve`, and a client for it."""

    def __init__(self, folder, *arguments, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(folder, "serve", "--port", self.port, *arguments, **settings)
        key = settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def __exit__(self, *_):
        self.http.close()
        self.kill()

    def start(self):
        super().start()
        eventually(self._answers, 60)

    def _answers(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return self.http.get("/health").is_success

    def get(self, path, **params):
        return ok(self.http.get(path, params=params))

    def post(self, path, body=None, **params):
        return ok(self.http.post(path, json=body, params=params))

    def train(self, data=None, target="y", **options):
        """The model, once its job has ended in any way."""
        rows = {} if data is None else {"data": data}
        return self.post("/train", {**rows, "target": target, **options}, wait=100)

    def submit(self, data=None, target="y", **options):
        """The model, as soon as its job is accepted."""
        rows = {} if data is None else {"data": data}
        return self.post("/train", {**rows, "target": target, **options})

    def ended(self, model):
        return self.get(f"/models/{model['id']}", wait=100)

    def metrics(self):
        """Each sample's value, by its name and labels as they are written."""
        lines = self.http.get("/metrics").text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def train_file(self, content, target="y", **fields):
        content = content.read_bytes() if isinstance(content, Path) else content
        form = {"files": {"file": ("table", content)}, "data": {"target": target, **fields}}
        return ok(self.http.post("/train?wait=100", **form))

    def predict(self, model, **row):
        return self.get(f"/models/{model['id']}/predict", **row)


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json()


def refused(response, status, *words):
    """The problem's code, after checking its shape, its status, and words of its detail."""
    assert response.status_code == status, f"{response.status_code} {response.text}"
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert all(word in problem["detail"] for word in words), problem
    return problem["code"]


def notes(resource):
    return {note["code"]: note for note in resource["notes"]}
