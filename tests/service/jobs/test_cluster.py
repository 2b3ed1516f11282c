"""Passes on a real Dask cluster of two workers, with Postgres and S3."""

import gzip
import subprocess
import sys
import time
from contextlib import ExitStack
from operator import add

import dask.config
import numpy as np
import obstore
import polars as pl
import pytest
import statsmodels.api as sm
from distributed import get_worker
from numpy.testing import assert_allclose
from pytest import approx

from gradserve.errors import Unavailable
from gradserve.service.jobs.cluster import on_cluster
from tests.harness.dask import dask_cluster, scheduler_at
from tests.harness.fits import fitted
from tests.harness.process import environment
from tests.harness.s3 import BUCKET, S3
from tests.harness.server import Server, eventually, free_port, notes, ok
from tests.harness.shapes import stores
from tests.harness.tables import FILED, B, columns, estimates, outcomes

FILES, ROWS = 101, 30  # an odd number, which leaves a result over at most levels of the tree
# Dropping rows takes a pass of its own, x^2 calls for the refining pass, and HC3 is a fourth.
OPTIONS = {"missing": "drop", "polynomial": {"x": 2}, "standard_errors": "hc3"}
IMPATIENT = {"distributed.comm.timeouts.connect": "2s"}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3):
    with dask_cluster(tmp_path_factory.mktemp("dask"), **s3.aws) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, postgres, s3, cluster):
    with Server(
        tmp_path_factory.mktemp("server"),
        database_url=postgres.new_database(),
        storage_url=f"s3://{BUCKET}/data",
        import_url=f"s3://{BUCKET}/in",
        dask_scheduler=cluster.address,
        **s3.aws,
    ) as running:
        yield running


@pytest.fixture(scope="module")
def table():
    random, rows = np.random.default_rng(1), FILES * ROWS
    x, z, kind = random.normal(20, 1, rows), random.normal(size=rows), random.integers(3, size=rows)
    kind[-ROWS:] = 3  # a level that only the last file has
    y = 5 + 2 * x + 0.5 * x**2 - 3 * z + 4 * (kind + 1) + random.normal(size=rows) * (1 + abs(z))
    z[::17] = np.nan
    columns = {"x": x, "z": z, "kind": np.array(list("abcd"))[kind], "y": y}
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.fixture(scope="module")
def dataset(server, s3, table):
    for number, part in enumerate(table.iter_slices(ROWS)):
        s3.put(f"in/table/{number:03}.csv", part.write_csv().encode())
    imported = server.post("/datasets", {"path": "table/"}, wait=100)
    assert imported["rows"] == table.height, imported
    return imported["id"]


@pytest.fixture(scope="module")
def local(api, table):
    """The same model from one upload, with no cluster."""
    dataset = ok(api.http.post("/datasets", content=table.write_csv()))
    return api.train(dataset_id=dataset["id"], **OPTIONS)


def errors(server, model):
    return [term["std_error"] for term in server.get(f"/models/{model['id']}/summary")["terms"]]


def test_the_model_equals_the_local_one(server, cluster, dataset, api, local):
    before = cluster.executed()
    model = server.train(dataset_id=dataset, **OPTIONS)
    assert list(model["coefficients"]) == list(local["coefficients"])
    assert_allclose(estimates(model), estimates(local), rtol=1e-10)
    assert_allclose(errors(server, model), errors(api, local), rtol=1e-10)
    assert model["metrics"] == approx(local["metrics"], rel=1e-10)
    assert notes(model)["rows_dropped"] == notes(local)["rows_dropped"]

    scores = [
        at.post(f"/models/{its['id']}/evaluate", {"dataset_id": its["dataset_id"]})
        for at, its in ((server, model), (api, local))
    ]
    for figure in ("rows", "rmse", "mae", "r2", "interval_coverage"):
        assert scores[0][figure] == approx(scores[1][figure], rel=1e-10)
    assert scores[0]["notes"] == scores[1]["notes"]

    tasks = [count - before[name] for name, count in cluster.executed().items()]
    assert min(tasks) > 0
    assert sum(tasks) >= 4 * 2 * FILES  # four passes, with a merge for each piece
    eventually(cluster.idle)


def test_the_model_equals_that_of_statsmodels(server, dataset, table):
    rows = table.drop_nulls().with_columns(
        (pl.col("x") ** 2).alias("x^2"),
        *((pl.col("kind") == level).cast(float).alias(f"kind={level}") for level in "bcd"),
    )
    model = server.train(dataset_id=dataset, **OPTIONS)
    design = sm.add_constant(np.column_stack([rows[term] for term in model["coefficients"]]))
    expected = sm.OLS(rows["y"].to_numpy(), design).fit(cov_type="HC3")
    assert_allclose(estimates(model), expected.params, rtol=1e-8)
    assert_allclose(errors(server, model), expected.bse, rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial", "standard_errors": "hc3"},
        {"family": "multinomial", "penalty": {"strength": 0.01}},
        {"family": "poisson", "optimizer": "minibatch", "epochs": 2, "cv_folds": 0},
    ],
    ids=lambda options: options["family"],
)
def test_a_family_on_the_cluster_equals_the_local_one(server, api, options):
    data = columns(*outcomes(options["family"], 0, 6000))
    remote, local = (at.train(data, **options) for at in (server, api))
    assert remote["metrics"] == approx(local["metrics"])
    assert remote["training"]["iterations"] == local["training"]["iterations"]


def test_killing_a_worker_mid_pass_changes_nothing(server, cluster, dataset, local):
    def holds_results_of_an_open_pass(dask_scheduler):
        [victim] = (w for w in dask_scheduler.workers.values() if w.name == "second")
        waiting = sum(task.state == "waiting" for task in dask_scheduler.tasks.values())
        return waiting > FILES / 2 and len(victim.processing) > 0 and len(victim.has_what) > 1

    model = server.submit(dataset_id=dataset, seed=1, **OPTIONS)
    eventually(lambda: cluster.client.run_on_scheduler(holds_results_of_an_open_pass))
    with cluster.without("second"):
        model = server.ended(model)
    assert_allclose(estimates(model), estimates(local), rtol=1e-10)
    assert not server.logged("job will retry", model_id=model["id"])


def test_killing_a_worker_mid_import_loses_and_repeats_no_row(server, cluster, s3, dataset, table):
    again = server.post("/datasets", {"path": "table/"})
    url, folder = f"/datasets/{again['id']}", f"data/datasets/{again['id']}"
    eventually(lambda: len(s3.keys(folder)) > 10)
    with cluster.without("first"):
        assert server.get(url, wait=100)["status"] == "ready"
    assert server.get(f"{url}/rows", limit=10_000)["rows"] == table.to_dicts()
    eventually(lambda: len(s3.keys(folder)) == FILES)


def test_progress_shows_and_a_cancel_empties_the_cluster(server, cluster, s3, dataset):
    model = server.submit(dataset_id=dataset, seed=2, **OPTIONS)
    url = f"/models/{model['id']}"
    eventually(lambda: 0 < server.get(url)["progress"] < 0.6)  # descent starts at 0.7
    with s3.frozen():  # so that only the cancel can end the pass
        eventually(cluster.tasks)
        assert server.post(f"{url}/cancel")["status"] == "cancelled"
        eventually(lambda: not cluster.tasks(), 20)
    assert server.train(B)["intercept"] == approx(2.2)


def test_a_piece_that_is_away_for_a_moment_costs_a_retry(server, s3):
    dataset = server.post("/datasets", {"data": FILED})
    [key] = s3.keys(f"data/datasets/{dataset['id']}")
    content = obstore.get(s3.store, key).bytes()
    obstore.delete(s3.store, key)
    model = server.submit(dataset_id=dataset["id"])
    retry = {"model_id": model["id"], "cause": "storage_unavailable"}
    eventually(lambda: server.logged("job will retry", **retry))
    s3.put(key, content)
    assert server.ended(model)["intercept"] == approx(2.2)


def test_a_fit_fetches_only_its_columns_and_keeps_them(server, cluster):
    table = pl.DataFrame(np.random.default_rng(2).normal(size=(60_000, 30)).round(3))
    dataset = ok(server.http.post("/datasets", content=table.write_csv()))
    names, before = ["column_4", "column_17"], cluster.fetched()
    model = server.train(
        dataset_id=dataset["id"], target="column_0", features=names, standard_errors="hc3"
    )
    expected = sm.OLS(table["column_0"].to_numpy(), sm.add_constant(table[names].to_numpy())).fit()
    assert_allclose(estimates(model), expected.params, rtol=1e-7)
    used = 8 * 3 * table.height
    assert used <= cluster.fetched() - before < 2 * used  # two passes, or more


def test_a_bad_file_fails_an_import_by_name(server, s3):
    s3.put("in/bad/a.csv", b"x,y\n1,2\n")
    s3.put("in/bad/b.csv", b"x,y\n1,2\n1,2,3\n3,4\n")
    error = server.post("/datasets", {"path": "bad"}, wait=100)["error"]
    assert (error["code"], error["detail"][:11]) == ("ragged_row", "'bad/b.csv'")


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_tasks_that_outlive_their_import_leave_nothing(server, cluster, s3, how):
    s3.put("in/long.csv.gz", gzip.compress(b"x,y\n" + b"1.5,2\n3,4.5\n" * 10_000_000, 1))
    dataset = server.post("/datasets", {"path": "long.csv.gz"})
    url, folder = f"/datasets/{dataset['id']}", f"data/datasets/{dataset['id']}"
    eventually(lambda: len(s3.keys(folder)) > 1)
    answer = server.http.post(f"{url}/cancel") if how == "cancel" else server.http.delete(url)
    assert answer.is_success
    eventually(cluster.idle)
    eventually(lambda: not s3.keys(folder))


def test_results_merge_in_the_order_of_their_items(cluster):
    for count in (1, 2, 7):
        merged = on_cluster(cluster.address, lambda n: [n], range(count), add, lambda _: None)
        assert merged == list(range(count))


def test_both_workers_share_a_pass_that_reports_as_it_goes(cluster):
    def work(_item):
        time.sleep(0.03)
        return [get_worker().name]

    shares = []
    names = on_cluster(cluster.address, work, range(60), add, shares.append)
    assert min(names.count("first"), names.count("second")) > 10
    assert shares == sorted(shares)
    assert any(0 < share < 1 for share in shares)


def test_a_cluster_with_no_worker_left_is_given_up(tmp_path):
    port = free_port()
    with scheduler_at(tmp_path, port) as scheduler:
        eventually(lambda: "Scheduler at" in scheduler.log, 60)
        with dask.config.set(IMPATIENT), pytest.raises(Unavailable, match="no worker"):
            on_cluster(f"tcp://127.0.0.1:{port}", abs, [1], add, lambda _: None)


def test_a_scheduler_that_falls_silent_mid_pass_is_given_up(cluster):
    with ExitStack() as stack, dask.config.set(IMPATIENT):

        def freeze(_share):
            stack.enter_context(cluster.scheduler.frozen())

        with pytest.raises(Unavailable, match="lost its scheduler"):
            on_cluster(cluster.address, abs, range(9), add, freeze)


def test_a_scheduler_that_is_away_gives_retries_and_then_a_clear_failure(tmp_path):
    nobody = f"tcp://127.0.0.1:{free_port()}"
    impatient = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
    with Server(tmp_path, dask_scheduler=nobody, **impatient) as server:
        model = server.train(B)
        assert (model["status"], model["error"]["code"]) == ("failed", "cluster_unavailable")
        assert "GRADSERVE_DASK_SCHEDULER" in model["error"]["detail"]
        assert len(server.logged("job will retry")) == 2


def test_without_dask_the_setting_says_what_to_install(tmp_path):
    without = (
        "import sys; sys.modules['distributed'] = None; from gradserve.cli import main; main()"
    )
    variables = environment(data_dir=tmp_path, dask_scheduler=f"tcp://127.0.0.1:{free_port()}")
    command = [sys.executable, "-c", without, "worker"]
    ended = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, "pip install" in line, "[all]" in line) == (1, True, True)


def test_a_search_and_a_large_pool_give_the_model_that_one_process_does(server, s3):
    data = pl.DataFrame(stores(0, 9000, 1500)[0]).with_columns(pl.col("y") + pl.col("x") ** 2)
    for number, part in enumerate(data.iter_slices(3000)):
        s3.put(f"in/stores/{number}.csv", part.write_csv().encode())
    imported = server.post("/datasets", {"path": "stores/"}, wait=100)
    asked = {"dataset_id": imported["id"], "target": "y", "auto_terms": True}
    model, local = server.post("/train", asked, wait=100), fitted(data.to_dict(), auto_terms=True)
    assert model["options"]["splines"] == local.options.splines != []
    assert model["coefficients"] == approx(local.result.coefficients, rel=1e-4, abs=1e-6)
