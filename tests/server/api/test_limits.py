"""Each refusal comes from a server under a cap on its memory and on its processor time."""

import gzip
import io
import re
import socket
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import psutil
import pytest
import xlsxwriter

from gradserve import limits
from tests.harness.server import Server, ok, refused
from tests.harness.tables import B

MIB = limits.MIB
UPLOAD, MEMORY, SECONDS = 160 * MIB, 1024 * MIB, 10
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    settings = {"max_upload_bytes": UPLOAD, "POLARS_MAX_THREADS": 2}
    with Server(tmp_path_factory.mktemp("limits"), "--workers", 0, **settings) as server:
        yield server


@pytest.fixture
def server(capped):
    if capped.process.poll() is not None:
        capped.start()
    process = psutil.Process(capped.process.pid)
    spent = int(sum(process.cpu_times()[:2]))
    process.rlimit(psutil.RLIMIT_CPU, (spent + SECONDS, psutil.RLIM_INFINITY))
    process.rlimit(psutil.RLIMIT_DATA, (4 * MEMORY,) * 2)  # it counts what is only reserved, too
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    yield capped
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    assert int(peak[1]) * 1024 < MEMORY


def gzip_of(head, block, times):
    return gzip.compress(head) + gzip.compress(block) * times


def workbook(fill):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        fill(book.add_worksheet())
    return file.getvalue()


def swollen_workbook():
    plain = zipfile.ZipFile(io.BytesIO(workbook(lambda sheet: sheet.write_column(0, 0, ["x", 1]))))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in plain.namelist():
            archive.writestr(name, plain.read(name) + b" " * (UPLOAD * ("sheet1" in name)))
    return file.getvalue()


def columnar(write, value, rows, **options):
    write(pl.select(x=pl.repeat(value, rows)), file := io.BytesIO(), **options)
    return file.getvalue()


def row(cells):
    return ",".join(cells).encode() + b"\n"


FILES = {
    "gzip of rows": lambda: gzip_of(b"x,y\n", b"1.2345678,2.345678\n" * 500_000, 1000),
    "gzip of one line": lambda: gzip_of(b"x,y\n", b"a" * 10 * MIB, 1000),
    "gzip of JSON": lambda: gzip_of(b'[{"x": 1}', b', {"x": 1}' * MIB, 1000),
    "xlsx that swells": swollen_workbook,
    "xlsx with a far cell": lambda: workbook(
        lambda sheet: (sheet.write_column(0, 0, ["x", 1]), sheet.write(1_048_575, 16_383, 1))
    ),
    "Parquet of many rows": lambda: columnar(pl.DataFrame.write_parquet, True, 30_000_000),
    "Parquet of long text": lambda: columnar(pl.DataFrame.write_parquet, "a" * 100_000, 5_000),
    "columns": lambda: row(f"c{i}" for i in range(10_001)) + row("1" * 10_001),
    "a million columns": lambda: row("a" * 1_000_000) + row("1" * 1_000_000),
    "cell": lambda: b"x,y\n1,a\n2," + b"a" * (limits.CELL_CHARACTERS + 1) + b"\n",
    "wide X": lambda: b'{"X": [[%s1]]}' % (b"1," * 10_000_000),
    "JSON lists": lambda: b'{"data": [%s[]]}' % (b"[]," * 40_000_000),
    "JSON cell": lambda: b'{"data": {"x": ["%s"]}}' % (b"a" * (limits.CELL_CHARACTERS + 1)),
    "JSON columns": lambda: b'{"data": [%s]}' % b",".join(b'{"%d": 1}' % i for i in range(200_000)),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_table_past_a_limit_is_refused_and_leaves_nothing(server, kind):
    before = set(server.data_dir.glob("datasets/*"))
    assert refused(server.http.post("/datasets", content=FILES[kind]()), 413)
    assert set(server.data_dir.glob("datasets/*")) == before


@pytest.mark.parametrize(
    ("kind", "limit"), [("text/csv", UPLOAD), ("application/json", limits.JSON_BYTES)]
)
def test_a_body_past_its_limit_is_refused_declared_or_not(server, kind, limit):
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        head = f"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
        connection.sendall(f"{head}Content-Length: {limit + 1}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    chunks = (b" " * MIB for _ in range(limit // MIB + 1))
    answer = server.http.post("/datasets", content=chunks, headers={"Content-Type": kind})
    assert refused(answer, 413, f"{limit:,}") == "too_large"


def test_headers_without_end_are_cut_off(server):
    sent = 0
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nLong: ")
        with suppress(ConnectionError):
            while sent < 64 * MIB:
                sent += connection.send(b"a" * MIB)
    assert sent < 64 * MIB


@pytest.mark.parametrize(("depth", "word"), [(limits.JSON_DEPTH + 1, "deep"), (10**6, "depth")])
def test_deep_json_is_refused(server, depth, word):
    nested = b"[" * depth + b"]" * depth
    answer = server.http.post("/train", content=b'{"data": %s}' % nested, headers=JSON)
    refused(answer, 422, word)


@pytest.mark.parametrize("field", ["X", "features", "unknown"])
def test_millions_of_faults_get_one_short_refusal(server, field):
    body = b'{"target": "y", "%s": [%s1]}' % (field.encode(), b"1," * 5_000_000)
    answer = server.http.post("/train", content=body, headers=JSON)
    refused(answer, 413, field)
    assert len(answer.content) < 2000


@pytest.mark.parametrize(("fields", "size"), [(101, 0), (1, 5 * MIB)])
def test_a_form_with_too_much_beside_its_file_is_refused(server, fields, size):
    form = {f"f{number}": "a" * size for number in range(fields)}
    refused(server.http.post("/train", data=form, files={"file": b"x\n1\n"}), 413, "form")


def test_too_many_terms_or_iterations_are_refused_before_any_job(server):
    levels = [f"level {number // 3}" for number in range(9000)]
    rows = {"a": levels, "b": levels[::-1], "y": list(range(9000))}
    asked = {"data": rows, "target": "y", "features": ["a", "b"]}
    asked |= {"interactions": [["a", "b"]]}
    assert refused(server.http.post("/train", json=asked), 422, "5,000")
    asked = {"data": B, "target": "y", "max_iterations": limits.ITERATIONS + 1}
    refused(server.http.post("/train", json=asked), 422, "max_iterations")
    assert server.get("/models")["items"] == []


def test_a_wide_tables_rows_come_in_pages_that_fit_in_memory(server):
    table = row(f"c{i}" for i in range(500)) + row("12" * 250) * 4001
    rows = f"/datasets/{ok(server.http.post('/datasets', content=table))['id']}/rows"
    refused(server.http.get(rows, params={"limit": 10_000}), 413, "4,000 rows")
    assert len(server.get(rows, offset=4000, limit=10_000)["rows"]) == 1


def test_a_table_at_the_limits_is_accepted(api):
    names = (f"c{number}" for number in range(limits.COLUMNS))
    table = row(names) + row(["a" * limits.CELL_CHARACTERS, *"1" * (limits.COLUMNS - 1)])
    dataset = ok(api.http.post("/datasets?header=true", content=table))
    assert len(dataset["columns"]) == limits.COLUMNS
    api.http.delete(f"/datasets/{dataset['id']}")


def test_a_full_queue_refuses_until_there_is_room(tmp_path, database_url):
    with Server(tmp_path, "--workers", 0, database_url=database_url, max_queued=2) as server:
        first, _ = server.submit(B), server.submit(B)
        answer = server.http.post("/train", json={"data": B, "target": "y"})
        assert refused(answer, 429) == "queue_full"
        assert int(answer.headers["retry-after"]) > 0
        assert len(server.get("/datasets")["items"]) == 2
        server.post(f"/models/{first['id']}/cancel")
        assert server.submit(B)["status"] == "queued"
