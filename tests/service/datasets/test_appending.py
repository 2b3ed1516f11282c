import secrets
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tests.harness.server import Gradserve, Server, eventually, notes, ok, refused
from tests.harness.sources import mixed

OLD = "n,kind,day,y\n1.5,a,2024-01-31,1\n2,b,2024-02-01,2\n3,a,2024-02-02,4\n"


def upload(api, content, **params):
    content = content.write_csv() if isinstance(content, pl.DataFrame) else content
    return api.http.post("/datasets", content=content, params=params)


def appended(api, *contents):
    """Each dataset on the way."""
    chain = [ok(upload(api, contents[0]))]
    for content in contents[1:]:
        chain.append(ok(upload(api, content, append_to=chain[-1]["id"])))
    return chain


def rows(api, dataset):
    return api.get(f"/datasets/{dataset['id']}/rows", limit=10_000)["rows"]


def numbers(start, stop):
    return pl.DataFrame({"n": range(start, stop)})


def files(api, dataset=None):
    return list((api.data_dir / "datasets" / (dataset or {"id": ""})["id"]).rglob("*.parquet"))


def test_a_model_of_appended_rows_equals_one_of_the_joined_file(each_api):
    random = np.random.default_rng(0)
    parts = [mixed(random, size) for size in (500, 20, 1, 30, 300, 7)]
    parts[3] = parts[3].with_columns(pl.lit("new").alias("town"))
    sent = [part.select(random.permutation(part.columns).tolist()) for part in parts[1:]]
    whole, joined = appended(each_api, parts[0], *sent)[-1], ok(upload(each_api, pl.concat(parts)))
    assert rows(each_api, whole) == rows(each_api, joined)
    for ours, theirs in zip(whole["columns"], joined["columns"], strict=True):
        assert ours == theirs | {"mean": approx(theirs["mean"])}
    ours, theirs = (each_api.train(dataset_id=each["id"]) for each in (whole, joined))
    assert "town=t0" in ours["coefficients"]
    for part in ("intercept", "coefficients", "metrics"):
        assert ours[part] == approx(theirs[part], rel=1e-9)


def test_the_old_dataset_stays_as_it_was_and_json_may_follow_a_file(api):
    [old] = appended(api, OLD)
    record = {"y": 5, "day": "2024-03-01", "kind": "c", "n": None}
    new = api.post("/datasets", {"data": [record], "append_to": old["id"]})
    assert (new["rows"], new["appended_to"], rows(api, new)[3]) == (4, old["id"], record)
    assert api.get(f"/datasets/{old['id']}") == old
    assert rows(api, old) == rows(api, new)[:3]


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [
        ("v;y\n31/01/2024;1\n01/02/2024;2\n", "v;y\n03/04/2024;3\n", "2024-04-03"),
        ("v;y\n01/31/2024;1\n02/01/2024;2\n", "v;y\n03/04/2024;3\n", "2024-03-04"),
        ("v;y\n1.234,5;1\n2,25;2\n", "v;y\n1.234;3\n", 1234),
        ("v,y\n007,1\nA12,2\n", "v,y\n12,3\n13,4\n", "13"),
        ("v,y\nYes,1\nNo,2\n", "V ,y\nYES,3\n", "Yes"),
        ("v,y\nred,1\nblue,2\n", "v,y\n,3\n", None),
        ("v,y\n,1\n,2\n", "v,y\nlate,3\n", "late"),
        ("v,y\n,1\n,2\n", "v,y\n2.5,3\n", 2.5),
        ("v,y\n,1\n,2\n", "v,y\n2024-01-31,3\n", "2024-01-31"),
        ("v,y\n1,1\n2,2\n3,3\ntbd,4\n", "v,y\n5,5\n", "5"),
    ],
)
def test_new_rows_are_read_as_the_old_were(api, old, new, value):
    first, second, third = appended(api, old, new, new)
    assert rows(api, third)[: first["rows"]] == rows(api, first)
    assert rows(api, third)[-1]["v"] == rows(api, second)[-1]["v"] == value
    assert third["columns"][0]["problem"] == first["columns"][0]["problem"]


@pytest.mark.parametrize(
    ("new", "params", "code", "column"),
    [
        ("n,kind,y\n4,a,5\n", {}, "columns_differ", "day"),
        ("n,kind,day,y,more\n4,a,2024-03-01,5,1\n", {}, "columns_differ", "more"),
        ("n,kind,day,y\nlow,a,2024-03-01,5\n", {}, "column_retyped", "n"),
        ("n,kind,day,y\n2024-03-01,a,2024-03-01,5\n", {}, "column_retyped", "n"),
        ("n,kind,day,y\n4,a,17.5,5\n", {}, "column_retyped", "day"),
        ("n,kind,day,y\n4,0,2024-03-01,5\n4,1,2024-03-01,5\n", {}, "column_retyped", "kind"),
        ("n,kind,day,y\n4,a,2024-03-01,5\n", {"types": "n:category"}, "column_retyped", "n"),
    ],
)
def test_a_missing_or_retyped_column_is_refused_by_name(api, new, params, code, column):
    [old], before = appended(api, OLD), files(api)
    answer = upload(api, new, append_to=old["id"], **params)
    assert refused(answer, 422, f"'{column}'") == code
    assert set(files(api)) <= set(before)


def test_an_unknown_dataset_is_refused_and_a_retry_appends_once(api):
    refused(upload(api, OLD, append_to="d_absent"), 404, "d_absent")
    [old], key = appended(api, OLD), {"Idempotency-Key": secrets.token_hex()}
    path = f"/datasets?append_to={old['id']}"
    first, again = (ok(api.http.post(path, content=OLD, headers=key)) for _ in range(2))
    assert (first, first["rows"]) == (again, 6)


@pytest.mark.parametrize("seed", range(3))
def test_datasets_share_pieces_and_may_be_deleted_in_any_order(each_api, seed):
    ends = [0, 20_000, 20_200, 20_220, 20_230, 20_231]
    chain = appended(each_api, *map(numbers, ends, ends[1:]))
    sizes = [sum(path.stat().st_size for path in files(each_api, own)) for own in chain]
    assert sum(sizes[1:]) < sizes[0] / 2
    left = [chain[place] for place in np.random.default_rng(seed).permutation(len(chain))]
    while left:
        assert each_api.http.delete(f"/datasets/{left.pop()['id']}").status_code == 204
        for own in left:
            last = each_api.get(f"/datasets/{own['id']}/rows", offset=19_900, limit=999)["rows"]
            assert last == numbers(19_900, own["rows"]).to_dicts()
    assert not any(files(each_api, own) for own in chain)


def test_a_delete_during_an_append_leaves_it_whole_or_refused(each_api):
    with ThreadPoolExecutor() as pool:
        for _ in range(8):
            [old] = appended(each_api, numbers(0, 100))
            answer = pool.submit(upload, each_api, numbers(100, 150), append_to=old["id"])
            each_api.http.delete(f"/datasets/{old['id']}")
            if answer.result().status_code != 404:
                assert rows(each_api, ok(answer.result())) == numbers(0, 150).to_dicts()


def test_many_small_appends_leave_few_pieces(api):
    chain = appended(api, *(numbers(n, n + 1) for n in range(60)))
    for own in chain[:-1]:
        api.http.delete(f"/datasets/{own['id']}")
    assert rows(api, chain[-1]) == numbers(0, 60).to_dicts()
    assert sum(len(files(api, own)) for own in chain) <= 5


def test_shared_pieces_outlast_a_delete_a_crash_and_a_backup(tmp_path):
    (imports := tmp_path / "in" / "more").mkdir(parents=True)
    for start in (1100, 1150):
        numbers(start, start + 50).write_csv(imports / f"{start}.csv")
    (tmp_path / "in" / "other.csv").write_text("m\n1\n")
    with Server(tmp_path, "--workers", "0", import_url=tmp_path / "in") as server:
        first, second = appended(server, numbers(0, 1000), numbers(1000, 1100))
        third, wrong = (
            server.post("/datasets", {"path": path}, append_to=second["id"])
            for path in ("more/", "other.csv")
        )
        for old in (first, second):  # while the imports are still queued
            assert server.http.delete(f"/datasets/{old['id']}").status_code == 204
    with Server(tmp_path, import_url=tmp_path / "in") as server:
        assert "rows_appended" in notes(server.get(f"/datasets/{third['id']}", wait=60))
        failed = server.get(f"/datasets/{wrong['id']}", wait=60)
        assert failed["error"]["code"] == "columns_differ"
        with Gradserve(tmp_path, "backup", tmp_path / "backup") as backup:
            assert backup.process.wait() == 0, backup.log
    with Gradserve(tmp_path / "new", "restore", tmp_path / "backup") as restore:
        assert restore.process.wait() == 0, restore.log
    with Server(tmp_path / "new") as server:
        server.http.delete(f"/datasets/{wrong['id']}")  # which clears up whatever is unused
        assert rows(server, third) == numbers(0, 1200).to_dicts()
        server.http.delete(f"/datasets/{third['id']}")
        eventually(lambda: not files(server))


@pytest.mark.parametrize(
    ("weeks", "values"),
    [
        (["1 2 -999", "3", "-999 4"], [1, 2, None, 3, None, 4]),
        (["1 2", "-999 3"], [1, 2, -999, 3]),
        (["NA NA", "5"], [None, None, 5]),
        (["NA NA", "DE"], ["NA", "NA", "DE"]),
    ],
)
def test_later_rows_show_which_earlier_cells_were_blanks(api, weeks, values):
    contents = ["x,y\n" + "".join(f"{cell},1\n" for cell in week.split()) for week in weeks]
    whole = appended(api, *contents)[-1]
    assert [row["x"] for row in rows(api, whole)] == values
    assert whole["columns"][0]["missing"] == values.count(None)
