import json
import pickle
import re
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest

from gradserve import Client, GradserveWarning, JobFailed, Problem
from gradserve.errors import Busy, NotFound, Unauthorized
from tests.harness.server import ENDLESS, Server, eventually
from tests.harness.tables import B


@contextmanager
def losing_answers(api, *losses):
    """A proxy's URL. Each of the first requests is carried out, and then answered with a loss."""
    losses = list(losses)

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = dict(self.headers)
            answer = api.http.request(self.command, self.path, content=body, headers=headers)
            if status := losses.pop(0) if losses else answer.status_code:
                self.send_response(status)
                self.end_headers()
                self.wfile.write(answer.content if status == answer.status_code else b"<html>")

        do_GET = do_POST = do_DELETE = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def test_a_model_is_the_apis_resource(api, client):
    model = client.train(B, "y")
    assert model.model_dump(mode="json") == api.get(f"/models/{model.id}")
    assert model == client.models.get(model.id)


def test_the_client_reaches_every_operation(api, client, name, monkeypatch):
    called, send = [], client._http._send
    monkeypatch.setattr(
        client._http, "_send", lambda r, stream: called.append(r) or send(r, stream)
    )
    models, datasets = client.models, client.datasets
    dataset = datasets.upload(B)
    model = client.train(dataset, "y", name=name)
    assert datasets.get(dataset.id) == dataset == next(datasets.list())
    assert datasets.rows(dataset, 1, 1) == [{"x": 2, "y": 4}]
    assert list(models.list(name)) == [model] == [models.get(name)]
    assert client.predict(name, {"x": 3})["prediction"] == pytest.approx(4)
    assert client.evaluate(name, B).rmse == pytest.approx((2.4 / 5) ** 0.5)
    assert client.drift(name, B).drifted == []
    assert models.summary(name).terms[1].std_error == pytest.approx(0.08**0.5)
    assert models.features(name)["x"].max == 5
    assert models.history(name, coefficients=True).coefficients["x"][-1] == pytest.approx(0.6)
    assert list(models.events(name))[-1] == ("end", model.model_dump(mode="json"))
    assert "<svg" in models.plot(name, "cost", width=300)
    assert models.export(name).terms[0].coefficient == pytest.approx(0.6)
    assert '"x"' in models.export_text(name, "sql")
    assert models.pin(name, 1).pinned
    assert models.pin(name, None) == models.live(name)
    assert client.retrain(name, [{"x": 6, "y": 6}]).previous.rmse == pytest.approx(0.2)
    assert models.cancel(client.train(B, "y", wait=False, **ENDLESS)).status == "cancelled"
    with pytest.raises(Problem, match="nothing to cancel"):
        datasets.cancel(dataset)
    models.delete(model)
    datasets.delete(dataset)
    assert client.ready()
    assert client.request("GET", "/v2/health/live").json() == {"live": True}

    reached = [f"{request.method.lower()} {request.url.path}" for request in called]
    missed = [
        f"{method} {path}"
        for path, methods in api.get("/openapi.json")["paths"].items()
        for method in methods
        if not any(re.fullmatch(f"{method} {re.sub('{.*?}', '[^/]+', path)}", r) for r in reached)
    ]
    otherwise = r"\w+ /(v2.*|health|ready|metrics)|get .*/(predict|plots/.*)"
    assert [operation for operation in missed if not re.fullmatch(otherwise, operation)] == []


def test_a_list_goes_on_past_a_page(client, name, monkeypatch):
    monkeypatch.setattr("gradserve.client.session.PAGE", 2)
    for _ in range(3):
        client.train(B, "y", name=name)
    assert [model.version for model in client.models.list(name)] == [3, 2, 1]


def test_a_refusal_has_its_code(client):
    with pytest.raises(NotFound, match="no model 'absent'") as refusal:
        client.predict("absent", B)
    assert (refusal.value.code, refusal.value.status) == ("model_not_found", 404)
    with pytest.raises(Problem, match="learning_rat"):
        client.train(pl.DataFrame(B), "y", learning_rat=1)


def test_a_failed_job_raises_with_its_code_and_its_model(client):
    with pytest.raises(JobFailed) as failure:
        client.train(B, "y", learning_rate=100)
    copy = pickle.loads(pickle.dumps(failure.value))  # as when it leaves a worker process
    assert (copy.code, copy.job.status) == ("diverged", "failed")


def test_a_job_can_be_waited_for_later(client):
    assert client.wait(client.train(B, "y", wait=False)).status == "ready"
    endless = client.train(B, "y", wait=False, **ENDLESS)
    with pytest.raises(TimeoutError):
        client.wait(endless, timeout=0.05)
    client.models.cancel(endless)
    with pytest.raises(JobFailed, match="cancelled"):
        client.wait(endless.id)


@pytest.mark.parametrize("rows", [{"x": [50]}, pl.DataFrame({"x": [50]})])
def test_a_warning_is_pythons_and_points_at_the_caller(api, rows):
    line = api.train(B)["id"]
    with Client(api.url) as client, warnings.catch_warnings(record=True, action="always") as caught:
        client.predict(line, rows)
    [warning] = [each for each in caught if each.message.code == "out_of_range"]
    assert (warning.category, warning.filename) == (GradserveWarning, __file__)
    assert "'x' is outside" in str(warning.message)


def test_a_notebook_shows_the_summary_as_text_even_after_closing(api):
    with Client(api.url, api_key="secret", on_note=repr) as client:
        model = client.train({"<script>": B["x"], "<b>y": B["y"]}, "<b>y")
    shown = model._repr_html_()
    assert re.search(r"&lt;script&gt; +0\.6 +0\.282843", shown)
    assert "<script>" not in shown
    assert "<b>y" not in shown
    assert b"secret" not in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model))._repr_html_().startswith("<p>")


def test_a_lost_answer_is_asked_for_again_and_nothing_is_made_twice(api, name):
    with losing_answers(api, 503, None, 502) as url, Client(url, on_note=repr) as client:
        model = client.train(pl.DataFrame(B), "y", name=name)
        assert [each.id for each in client.models.list(name)] == [model.id]
    with losing_answers(api, 503) as url, Client(url) as client:
        client.models.delete(model)
        assert not list(client.models.list(name))


def test_an_answer_that_is_not_gradserves_is_a_problem(api):
    with losing_answers(api, 202, 418) as url, Client(url) as client:
        for words in ("not one of gradserve's", "418"):
            with pytest.raises(Problem, match=words):
                client.models.get("any")


def test_a_full_queue_and_a_restart_are_waited_out(tmp_path, monkeypatch):
    with Server(tmp_path, max_queued=1, api_key="full") as server, ThreadPoolExecutor() as pool:
        running = server.submit(B, **ENDLESS)
        eventually(lambda: server.get(f"/models/{running['id']}")["status"] == "training")
        queued = server.submit(B)
        monkeypatch.setenv("GRADSERVE_URL", server.url)
        monkeypatch.setenv("GRADSERVE_API_KEY", "full")
        with Client(retry_seconds=0) as hasty, pytest.raises(Busy):
            hasty.train(B, "y")
        with Client(api_key="wrong") as stranger, pytest.raises(Unauthorized):
            stranger.train(np.zeros((300_000, 4)), np.zeros(300_000))
        assert not server.logged("request", path="/train", status=401)  # no upload was begun
        with Client(on_note=repr) as client:
            model = pool.submit(client.train, B, "y")
            eventually(lambda: server.logged("request", path="/train", status=429)[1:])
            for job in (queued, running):
                server.post(f"/models/{job['id']}/cancel")
            server.stop()
            assert not client.ready()
            server.start()
            assert model.result().coefficients == pytest.approx({"x": 0.6})


@pytest.mark.parametrize("statement", ["import gradserve", "from gradserve import Client"])
def test_importing_loads_no_large_library(statement):
    script = f"{statement}; import json, sys; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert not {"fastapi", "numpy", "pandas", "polars", "scipy", "sqlalchemy"} & set(loaded)


def test_pandas_is_optional(api):
    script = f"""
import sys; sys.modules["pandas"] = None
import polars as pl
from gradserve import Client
with Client({api.url!r}, on_note=repr) as client:
    model = client.train(pl.DataFrame({B}), "y")
    print(client.predict(model, pl.DataFrame({{"x": [3]}})).item())
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) == pytest.approx(4)
