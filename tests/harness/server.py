"""gradserve as real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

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


def environment(**settings):
    """This process's variables, with no GRADSERVE_* but these. Capitals pass unchanged."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GRADSERVE_")}
    return inherited | {
        name if name.isupper() else f"GRADSERVE_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


class Process:
    """A gradserve command in a process group of its own, with its data in `folder`/data."""

    wrapper = ()  # a command to run it under

    def __init__(self, folder, *arguments, **settings):
        self.folder, self.arguments = Path(folder), [str(argument) for argument in arguments]
        self.data_dir = self.folder / "data"
        self.settings = {"data_dir": self.data_dir, **settings}
        self.log_path = self.folder / f"{arguments[0]}-{id(self):x}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, GRADSERVE, *self.arguments],
                cwd=self.folder,
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self):
        """As an operator would. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(40)

    def kill(self):
        """Its children too."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self.log_path.read_text()

    def logged(self, event, **fields):
        """The log's entries for an event that have these fields."""
        entries = (json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in entries if entry.items() >= {"event": event, **fields}.items()]


class Server(Process):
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
