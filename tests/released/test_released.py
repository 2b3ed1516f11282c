"""What an earlier release stored opens whole, and gives the answers that it gave."""

import json
import re
import tarfile
from pathlib import Path

import psycopg
import pytest
from pytest import approx

from tests.harness.server import Server, notes, ok
from tests.released.record import ask

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")
# What a Postgres export has gained since: NULL for a date in text that is not ISO.
DATE_GUARD = re.compile(r"WHEN CAST\(TO_JSON\(.*? THEN NULL ")


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def upgraded(request, tmp_path_factory):
    """Today's server on a release's data, and what that release said of it."""
    folder, url = tmp_path_factory.mktemp("released"), None
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    if (dump := folder / "dump.sql").exists():
        url = request.getfixturevalue("postgres").new_database()
        with psycopg.connect(url) as connection:
            connection.execute(dump.read_text())
    with Server(folder, database_url=url) as server:
        yield server, json.loads((folder / "recorded.json").read_text())


def assert_keeps(old, new, place):
    """Fields may be added. Messages are for people, so their words may change."""
    if isinstance(old, dict):
        for name in old.keys() - {"message", "detail"}:
            assert name in new, (place, name)
            assert_keeps(old[name], new[name], f"{place} {name}")
    elif place.endswith(" notes"):  # they are sorted and gathered, and warnings may be added
        told, now = (
            {(n["code"], c) for n in own for c in n["columns"] or [""]} for own in (old, new)
        )
        assert told <= now, place
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for number, pair in enumerate(zip(old, new, strict=True)):
            assert_keeps(*pair, f"{place} {number}")
    elif isinstance(old, float):
        assert new == approx(old, rel=1e-9, abs=1e-9), place
    elif isinstance(old, str) and len(parts := NUMBER.split(old)) > 1:  # SQL
        assert NUMBER.split(DATE_GUARD.sub("", new))[::2] == parts[::2], place
        assert_keeps(*([float(n) for n in NUMBER.findall(text)] for text in (old, new)), place)
    else:
        assert new == old, place


def test_every_answer_keeps_its_fields_and_values(upgraded):
    server, recorded = upgraded
    for answer in recorded["answers"]:
        request = answer.pop("request")
        assert_keeps(answer, ask(server, *request), request[1])


def test_a_queued_job_runs_from_its_warm_start(upgraded):
    server, recorded = upgraded
    model, twin = server.ended({"id": recorded["queued"]}), server.ended({"id": recorded["twin"]})
    assert model["coefficients"] == approx(twin["coefficients"], rel=1e-9)
    first_cost = server.get(f"/models/{model['id']}/history")["cost"][0]
    assert first_cost == approx(twin["metrics"]["cost"], rel=1e-9)


@pytest.mark.parametrize("kind", ["cost", "surface", "fit", "residuals", "coefficients"])
def test_stored_models_can_be_plotted(upgraded, kind):
    server, _ = upgraded
    for reference in ("flats", "pinned"):
        assert server.http.get(f"/models/{reference}/plots/{kind}.svg").text.startswith("<svg")


def test_stored_options_and_datasets_train_the_same_model_again(upgraded):
    server, recorded = upgraded
    old = server.get(f"/models/{recorded['twin']}")
    request = {**old["options"], "dataset_id": old["dataset_id"]}
    new = ok(server.http.post("/train?wait=60", json=request))
    assert new["coefficients"] == approx(old["coefficients"], rel=1e-9)
    assert new["metrics"]["cv_rmse"] == approx(old["metrics"]["cv_rmse"], rel=1e-6)


def test_drift_is_measured_as_far_as_a_stored_encoding_allows(upgraded):
    server, recorded = upgraded
    old = server.get(f"/models/{recorded['twin']}")
    path, rows = f"/models/{old['id']}/drift", server.get(f"/datasets/{old['dataset_id']}/rows")
    same = server.post(path, {"data": rows["rows"]})
    assert (same["drifted"], same["prediction"], [*notes(same)]) == ([], None, ["ranges_only"])
    changed = [row | {"area": 1e6, "town": rows["rows"][0]["town"]} for row in rows["rows"]]
    assert server.post(path, {"data": changed})["drifted"] == ["area", "town"]


def test_a_stored_model_can_be_retrained(upgraded):
    server, recorded = upgraded
    old = server.get(f"/models/{recorded['twin']}")
    rows = server.get(f"/datasets/{old['dataset_id']}/rows")["rows"]
    new = server.post(f"/models/{old['id']}/retrain", {"data": rows}, wait=60)
    assert new["metrics"]["rows"] == 2 * old["metrics"]["rows"]
    assert new["coefficients"] == approx(old["coefficients"], rel=1e-9)
    assert new["previous"]["rmse"] == approx(old["metrics"]["rmse"])
