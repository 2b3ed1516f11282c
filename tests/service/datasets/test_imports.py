"""Datasets made of files under the import root, which is a folder or an S3 prefix."""

import gzip
import io
import os
import secrets
from dataclasses import dataclass

import polars as pl
import pytest
from pytest import approx

from tests.harness.s3 import BUCKET, S3
from tests.harness.server import Gradserve, Server, eventually, notes, ok, refused

LONG = gzip.compress(b"x,y\n" + b"1.5,2\n3,4.5\n" * 200_000)  # several pieces


@dataclass(frozen=True)
class Site:
    """A server whose import root is `in`, and whose storage is `data`, in a folder or a bucket."""

    api: Server
    s3: S3 | None

    def write(self, files, path=None):
        """The folder under the import root that now holds them."""
        path = path or secrets.token_hex(4)
        for name, content in files.items():
            key, content = f"in/{path}/{name}", as_bytes(content)
            if self.s3:
                self.s3.put(key, content)
            else:
                (self.api.folder / key).parent.mkdir(parents=True, exist_ok=True)
                (self.api.folder / key).write_bytes(content)
        return path

    def load(self, files, **params):
        return self.api.post("/datasets", {"path": f"{self.write(files)}/"}, wait=100, **params)

    def ask(self, path):
        return self.api.http.post("/datasets", json={"path": path})

    def rows(self, dataset):
        assert dataset["status"] == "ready", dataset
        return self.api.get(f"/datasets/{dataset['id']}/rows", limit=10_000)["rows"]

    def stored(self, dataset):
        """The folders that hold something. Each reading of a file has its own."""
        prefix = f"data/datasets/{dataset['id']}"
        if self.s3:
            return {key.rpartition("/")[0] for key in self.s3.keys(prefix)}
        return {folder for folder, _, files in os.walk(self.api.folder / prefix) if files}

    def under_way(self, files=100):
        """An import that has stored some pieces, and has many to go."""
        dataset = ok(self.ask(self.write({f"{n}.csv.gz": LONG for n in range(files)})))
        eventually(lambda: len(self.stored(dataset)) > 2)
        return dataset


def as_bytes(content):
    if isinstance(content, pl.DataFrame):
        content.write_parquet(file := io.BytesIO())
        return file.getvalue()
    return content.encode() if isinstance(content, str) else content


def column(dataset, name):
    return next(column for column in dataset["columns"] if column["name"] == name)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    (folder / "in").mkdir()
    with Server(folder, import_url=folder / "in") as api:
        yield Site(api, None)


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    urls = {"import_url": f"s3://{BUCKET}/in", "storage_url": f"s3://{BUCKET}/data"}
    with S3(folder / "s3") as s3, Server(folder, **urls, **s3.aws) as api:
        yield Site(api, s3)


@pytest.fixture(params=["local", "remote"])
def site(request):
    return request.getfixturevalue(request.param)


def test_files_of_any_format_name_and_column_order_make_one_dataset(site):
    files = {
        "1 50%.csv": "x,y\n1,2\n",
        "2 é#?[*]+&.CSV": "y;x\n4;2\n",
        "3%20.tsv.gz": gzip.compress(b"x\ty\n3\t5\n"),
        "4.parquet/part-0.parquet": pl.DataFrame({"y": [4, 5], "x": [4.0, 5.0]}),
    }
    response = site.ask(site.write(files))
    assert response.status_code == 202
    dataset = site.api.get(response.headers["location"], wait=100)
    assert [(row["x"], row["y"]) for row in site.rows(dataset)] == [*enumerate([2, 4, 5, 4, 5], 1)]
    assert (dataset["progress"], column(dataset, "x")["mean"]) == (1, approx(3))
    model = site.api.train(dataset_id=dataset["id"], features=["x"])
    assert (model["intercept"], model["coefficients"]) == (approx(2.2), {"x": approx(0.6)})
    eventually(lambda: len(site.stored(dataset)) == 4)
    assert site.api.http.delete(f"/datasets/{dataset['id']}").status_code == 204
    assert not site.stored(dataset)


def test_a_path_may_name_one_file_and_take_overrides(site):
    path = site.write({"a.csv": "x,y\n1,-999\n", "a.csv.csv": "x,y\n7,7\n"})
    body = {"path": f"{path}/a.csv"}
    dataset = site.api.post("/datasets", body, wait=100, missing_values='["-999"]')
    assert site.rows(dataset) == [{"x": 1, "y": None}]


def test_more_files_than_one_page_of_a_listing_are_all_read(remote):
    dataset = remote.load({f"{n:04}.csv": f"x;y\n{n};0,5\n" for n in range(1005)})
    assert (dataset["rows"], column(dataset, "x")["mean"]) == (1005, approx(502))
    assert "and 1,004 more" in notes(dataset)["decimal_comma"]["message"]


def test_empty_parts_and_other_files_are_left_out_with_a_note(site):
    others = {
        "a.csv": "",
        "b.csv": "x,y\n",
        "c.parquet": pl.DataFrame(schema={"x": pl.Int64, "y": pl.Int64}),
        "_temporary/0.csv": "x,y\n9,9\n",
        ".d.csv": "x,y\n9,9\n",
        "rows.jsonl": '{"x": 9, "y": 9}',
    }
    dataset = site.load({**others, "d.csv": "x,y\n1,2\n"})
    assert site.rows(dataset) == [{"x": 1, "y": 2}]
    assert all(name in notes(dataset)["files_skipped"]["message"] for name in others)


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json"])
def test_a_table_that_keeps_its_old_files_is_refused(local, log):
    path = local.write({"data/a.csv": "x,y\n1,2\n", log: "{}"})
    assert refused(local.ask(path), 422) == "versioned_table"


def test_files_with_no_rows_at_all_fail(local):
    assert local.load({"a.csv": "x,y\n", "b.csv": "x,y\n"})["error"]["code"] == "no_rows"


def test_partition_folders_become_columns(site):
    files = {
        "year=2025/city=S%C3%A3o%2FP/x=1/0.csv": "x,y\n1,1\n",
        "year=2026/city=__HIVE_DEFAULT_PARTITION__/x=2/0.csv": "x,y\n2,1\n",
    }
    assert site.rows(site.load(files)) == [
        {"x": 1, "y": 1, "year": 2025, "city": "São/P"},
        {"x": 2, "y": 1, "year": 2026, "city": None},
    ]


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/h"])
def test_no_path_inside_a_versioned_table_is_imported(site, log):
    table = site.write({log: "{}", "data/day=1/0.csv": "x,y\n1,2\n"})
    for path in (table, f"{table}/data/", f"{table}/data/day=1/0.csv"):
        assert refused(site.ask(path), 422) == "versioned_table"


def test_a_folder_called_metadata_is_no_table_log(local):
    table = local.write({"metadata/about.json": "{}", "data/0.csv": "x,y\n1,2\n"})
    assert local.ask(f"{table}/data").status_code == 202


def test_files_agree_on_spellings_sentinels_and_dates(local):
    files = {
        "a.csv": "x,lift,day\n1,Yes,31/01/2024\n2,Yes,30/01/2024\n-999,Yes,\n-999,Yes,\n",
        "b.csv": "x,lift,day\n-999,yes,01/02/2024\n3,yes,\n",
    }
    rows = local.rows(local.load(files))
    assert [row["x"] for row in rows] == [1, 2, None, None, None, 3]
    assert {row["lift"] for row in rows} == {"Yes"} and rows[4]["day"] == "2024-02-01"


@pytest.mark.parametrize(("a", "b", "named"), [("1 kg", "2 lb", "'kg', 'lb'"), ("$1", "€2", "'€'")])
def test_files_in_different_units_are_a_problem(local, a, b, named):
    dataset = local.load({"a.csv": f"x,y\n{a},1\n", "b.csv": f"x,y\n{b},1\n"})
    assert named in column(dataset, "x")["problem"]


@pytest.mark.parametrize(
    ("first", "second", "kind", "values", "noted"),
    [
        (["10001", "10002"], ["02134"], "category", ["10001", "10002", "02134"], True),
        (["1.50"], ["a", "b"], "category", ["1.50", "a", "b"], True),
        (["NA"], ["1", "2"], "number", [None, 1, 2], True),
        (["", ""], ["a"], "category", [None, None, "a"], False),
        (["", ""], ["2026-01-31"], "date", [None, None, "2026-01-31"], False),
    ],
)
def test_files_that_differ_on_a_type_are_read_alike(local, first, second, kind, values, noted):
    parts = enumerate((first, second))
    dataset = local.load({f"{n}.csv": "v,y\n" + "".join(f"{c},1\n" for c in p) for n, p in parts})
    assert [row["v"] for row in local.rows(dataset)] == values
    assert (column(dataset, "v")["type"], "types_differ" in notes(dataset)) == (kind, noted)
    eventually(lambda: len(local.stored(dataset)) == 2)


@pytest.mark.parametrize("odd", ["7,1\n8,1\noops,1\n", "oops,1\n", "2026-01-31,1\n"])
def test_a_cell_that_fits_no_other_is_a_problem_that_names_its_file(local, odd):
    dataset = local.load({"good.csv": "v,y\n1,2\n2,3\n3,5\n", "odd.csv": f"v,y\n{odd}"})
    assert [row["v"] for row in local.rows(dataset)][:3] == ["1", "2", "3"]
    assert "odd.csv" in column(dataset, "v")["problem"]
    request = {"dataset_id": dataset["id"], "target": "y", "features": ["v"]}
    refused(local.api.http.post("/train", json=request), 422, "odd.csv")


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        ("x,z\n1,2\n", "columns_differ"),
        ("3,4\n5,6\n", "columns_differ"),
        ("x,y\n1,2\n1,2,3\n3,4\n", "ragged_row"),
    ],
)
def test_one_bad_file_fails_the_import_by_name_and_leaves_nothing(site, bad, code):
    dataset = site.load({"a.csv": "x,y\n1,2\n", f"{'long' * 30}/bad.csv": bad, "z.csv.gz": LONG})
    assert (dataset["status"], dataset["error"]["code"]) == ("failed", code)
    assert "bad.csv" in dataset["error"]["detail"]
    eventually(lambda: not site.stored(dataset))


@pytest.mark.parametrize(
    "path", ["..", "../data", "a/../../in-private", "/", "/a", "a//b", ".", "a\\b", "a\0", "a\n"]
)
def test_a_path_that_is_not_plain_is_refused(site, path):
    assert refused(site.ask(path), 422, "plain path") == "bad_path"


@pytest.mark.parametrize("path", ["absent", "%2e%2e/data", "sales/202", "sales/2026/a.csv/b.csv"])
def test_a_path_with_no_files_is_refused(site, path):
    site.write({"a.csv": "x,y\n1,2\n"}, "sales/2026")
    assert refused(site.ask(path), 422, path) == "no_files"


def test_a_sibling_of_the_root_or_of_the_path_is_not_read(tmp_path, remote):
    for key in ("root/sales/a.csv", "root/sales-old/b.csv", "root-private/c.csv"):
        remote.s3.put(key, f"file,y\n{key},1\n".encode())
    with Server(tmp_path, import_url=f"s3://{BUCKET}/root", **remote.s3.aws) as api:
        found = [api.post("/datasets", {"path": path}, wait=100)["rows"] for path in ("sales", "")]
    assert found == [1, 2]


def test_links_are_followed_inside_the_root_only(local):
    root, private = local.api.folder / "in", local.api.folder / "in-private"
    private.mkdir()
    (private / "secret.csv").write_text("x,y\n9,9\n")
    inside = root / local.write({"a.csv": "x,y\n1,2\n"}) / "a.csv"
    links = {"file/a.csv": private / "secret.csv", "folder/a": private, "near/a.csv": inside}
    for name, target in links.items():
        (root / name).parent.mkdir()
        (root / name).symlink_to(target)
    for path in ("file", "file/a.csv", "folder", "folder/a", "folder/a/secret.csv"):
        assert refused(local.ask(path), 422, "link") == "bad_path"
    assert local.api.post("/datasets", {"path": "near"}, wait=100)["rows"] == 1


def test_a_name_that_storage_cannot_list_is_refused(local):
    path = local.write({"a.csv": "x,y\n1,2\n", "b\n.csv": "x,y\n1,2\n"})
    assert refused(local.ask(path), 422, "control character") == "bad_file_name"


def test_without_a_root_nothing_is_imported(api):
    refused(api.http.post("/datasets", json={"path": "a"}), 422, "GRADSERVE_IMPORT_URL")


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_an_import_that_is_stopped_leaves_nothing(site, how):
    dataset = site.under_way()
    url = f"/datasets/{dataset['id']}"
    eventually(lambda: 0 < site.api.get(url)["progress"] < 1)
    refused(site.api.http.post("/train", json={"dataset_id": dataset["id"], "target": "y"}), 409)
    if how == "cancel":
        assert site.api.post(f"{url}/cancel")["status"] == "cancelled"
    else:
        assert site.api.http.delete(url).status_code == 204
    assert site.load({"a.csv.gz": LONG})["status"] == "ready"  # so the worker has moved on
    eventually(lambda: not site.stored(dataset))


def test_a_killed_worker_is_replaced_and_its_files_are_removed(tmp_path):
    settings = {"import_url": tmp_path / "in", "lease_seconds": 2}
    with Server(tmp_path, "--workers", 0, **settings) as api:
        site = Site(api, None)
        with Gradserve(tmp_path, "worker", **settings):
            dataset = site.under_way(files=20)
        assert api.get(f"/datasets/{dataset['id']}")["status"] == "importing"
        with Gradserve(tmp_path, "worker", **settings):
            assert api.get(f"/datasets/{dataset['id']}", wait=100)["rows"] == 20 * 400_000
            eventually(lambda: len(site.stored(dataset)) == 20)


def test_a_cancel_clears_up_after_a_worker_that_never_returns(tmp_path):
    with Server(tmp_path, "--workers", 0, import_url=tmp_path / "in") as api:
        site = Site(api, None)
        with Gradserve(tmp_path, "worker", import_url=tmp_path / "in"):
            dataset = site.under_way()
        assert api.post(f"/datasets/{dataset['id']}/cancel")["status"] == "cancelled"
        assert not site.stored(dataset)
