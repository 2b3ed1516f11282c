"""H2O-3, MLServer and glum, installed apart from the product and run on loopback."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from bench.measure import WORK, in_pieces
from tests.harness.server import eventually, free_port

PACKAGES = {
    "h2o": ["h2o"],
    "glum": ["glum"],
    "mlserver": ["mlserver", "mlserver-sklearn", "httptools"],
}


def installed(peer):
    """The peer's own virtual environment."""
    venv = WORK / peer
    if not (venv / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *PACKAGES[peer]], check=True)
        (venv / "complete").touch()
    return venv


def version(peer):
    [metadata] = installed(peer).glob(f"lib/*/site-packages/{peer}-*.dist-info")
    return metadata.stem.partition("-")[2]


@contextmanager
def running(command, folder, port, probe):
    """A client for a peer's server, once `probe(client)` is true."""

    def ready():
        assert process.poll() is None, (folder / "log").read_text()[-2000:]
        with suppress(httpx.HTTPError):
            return probe(http)

    with (folder / "log").open("w") as log:
        quiet = os.environ | {"DO_NOT_TRACK": "1"}
        process = subprocess.Popen(
            command, cwd=folder, env=quiet, stdout=log, stderr=log, start_new_session=True
        )
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", timeout=900, trust_env=False
        ) as http:
            eventually(ready, 120, 0.1)
            yield http
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def h2o(folder):
    [jar] = installed("h2o").glob("lib/*/site-packages/h2o/backend/bin/h2o.jar")
    port = free_port()
    (folder / "nodes").write_text(f"127.0.0.1:{port}\n")  # a list of nodes turns discovery off
    java = ["java", "-Dsys.ai.h2o.telemetry.disabled=true", f"-Duser.home={folder}", "-jar", jar]
    network = ["-ip", "127.0.0.1", "-web_ip", "127.0.0.1", "-port", str(port), "-flatfile", "nodes"]
    rest = [
        "-name",
        secrets.token_hex(8),
        "-no_latest_check",
        "-ice_root",
        ".",
        "-log_level",
        "WARN",
    ]
    with running([*java, *network, *rest], folder, port, _has_consensus) as http:
        yield H2O(http)


def _has_consensus(http):
    return http.get("/3/Cloud").raise_for_status().json()["consensus"]


class H2O:
    """Over plain REST: H2O's own client polls too seldom to be fair to it on small tables."""

    def __init__(self, http):
        self.http = http

    def clear(self):
        self.http.delete("/3/DKV").raise_for_status()

    def load(self, content):
        self._post("/3/PostFile?destination_frame=file", **in_pieces(content))
        parse = {"source_frames": '["file"]', "check_header": 1}
        setup = self._post("/3/ParseSetup", data=parse)
        for name in ("parse_type", "separator", "number_columns", "chunk_size"):
            parse[name] = setup[name]
        for name in ("column_names", "column_types"):
            parse[name] = json.dumps(setup[name])
        parse |= {"destination_frame": "table", "delete_on_done": True, "blocking": True}
        self._finish(self._post("/3/Parse", data=parse))

    def train(self, **options):
        glm = {"training_frame": "table", "response_column": "y", "model_id": "fit"}
        glm |= {"family": "gaussian", "lambda": "[0]", **options}
        self._finish(self._post("/3/ModelBuilders/glm", data=glm))

    def coefficients(self):
        [model] = self.http.get("/3/Models/fit").json()["models"]
        names, values, *_ = model["output"]["coefficients_table"]["data"]
        return {name.replace(".", "="): value for name, value in zip(names, values, strict=True)}

    def _post(self, path, **request):
        return self.http.post(path, **request).raise_for_status().json()

    def _finish(self, started):
        job, began = started["job"], time.perf_counter()
        while job["status"] in ("CREATED", "RUNNING"):
            # Soon enough to add 1% at most, and seldom enough to leave the cores to the job.
            time.sleep(max(0.002, 0.01 * (time.perf_counter() - began)))
            [job] = self.http.get(job["key"]["URL"]).json()["jobs"]
        assert job["status"] == "DONE", job["exception"]


_GLUM = """
import sys, time, glum, pandas
table = pandas.read_csv(sys.argv[1])
x, times = table.drop(columns="y").to_numpy(), []
for _ in range(3):
    began = time.perf_counter()
    glum.GeneralizedLinearRegressor(family=sys.argv[2]).fit(x, table["y"])
    times.append(time.perf_counter() - began)
print(sorted(times)[1])
"""


def glum_seconds(table, family):
    """For the fit alone, on rows that are already in memory."""
    return float(
        subprocess.check_output([installed("glum") / "bin/python", "-c", _GLUM, table, family])
    )


_FIT = """
import sys, joblib, numpy, sklearn.linear_model
table = numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
joblib.dump(sklearn.linear_model.LinearRegression().fit(table[:, :-1], table[:, -1]), "fit.joblib")
"""


@contextmanager
def mlserver(folder, table, batching):
    """Serves scikit-learn's fit of `table` as `fit`, with every optional cost turned off."""
    programs, port = installed("mlserver") / "bin", free_port()
    folder.mkdir()
    subprocess.run([programs / "python", "-c", _FIT, Path(table)], cwd=folder, check=True)
    server = {"host": "127.0.0.1", "http_port": port}
    server |= {"grpc_port": free_port(), "metrics_port": free_port(), "metrics_endpoint": None}
    server |= {"parallel_workers": 0, "debug": False, "gzip_enabled": False}
    model = {"name": "fit", "implementation": "mlserver_sklearn.SKLearnModel"}
    model["parameters"] = {"uri": "./fit.joblib"}
    if batching:
        model |= {"max_batch_size": 16, "max_batch_time": 0.001}
    (folder / "settings.json").write_text(json.dumps(server))
    (folder / "model-settings.json").write_text(json.dumps(model))
    command = [programs / "mlserver", "start", "."]
    with running(command, folder, port, lambda h: h.get("/v2/models/fit/ready").is_success) as http:
        yield http
