"""Damaged files of each format. GRADSERVE_FUZZ_SCALE=100 tries a hundred times as many."""

import contextlib
import gzip
import io
import json
import os
import random
import zipfile
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from gradserve.errors import Problem
from gradserve.tables import Conventions

SCALE = int(os.environ.get("GRADSERVE_FUZZ_SCALE", 1))
SAMPLES = Path(__file__).parent / "formats" / "samples"
ROWS = [(n, n / 4, f'a,"{n % 3}"\né', datetime(2024, 1, 1 + n), f"{n} kg") for n in range(20)]
FRAME = pl.DataFrame(ROWS, schema=["n", "x", "city", "sold", "load"], orient="row")
PATCHES = [b"", b'"', b"\n", b"\r", b",", b"\0", b"9", b"-", b"{", b"<", b"\xff", b"99999999"]
IN_PROCESS = ["csv", "utf-16", "gzip", "zip", "json", "ndjson", "split", "xlsx"]
IN_A_CHILD = ["parquet", "ipc", "ipc_stream", "odd.parquet", "odd.arrows", "table.xls", "table.ods"]


def damaged(whole, chance):
    content = bytearray(whole)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        content[start : start + 1] = chance.choice([*PATCHES, chance.randbytes(1)])
    return bytes(
        content[: chance.randrange(len(content) + 1)] if chance.random() < 0.1 else content
    )


def archive(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in parts.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def damaged_inside(whole, chance):
    """With checksums that hold, so that the damage reaches the parser."""
    with zipfile.ZipFile(io.BytesIO(whole)) as zipped:
        parts = {name: zipped.read(name) for name in zipped.namelist()}
    name = chance.choice(
        [n for n in parts if any(w in n for w in ("sheet", "book", "content", "csv"))]
    )
    return archive(parts | {name: damaged(parts[name], chance)})


@pytest.mark.parametrize("format", IN_PROCESS + IN_A_CHILD)
def test_a_damaged_file_gives_a_table_or_a_refusal(read, score, saved, workbook, format):
    makers = {
        "utf-16": lambda: FRAME.write_csv().encode("utf-16"),
        "gzip": lambda: gzip.compress(saved(FRAME, "csv"), mtime=0),
        "zip": lambda: archive({"table.csv": saved(FRAME, "csv")}),
        "split": lambda: json.dumps({"columns": FRAME.columns, "data": ROWS}, default=str).encode(),
        "xlsx": lambda: workbook(data=[FRAME.columns, *ROWS, ["Total", "=SUM(B2:B21)"]]),
    }
    if "." in format:
        whole = (SAMPLES / format).read_bytes()
    else:
        whole = makers[format]() if format in makers else saved(FRAME, format)
    chance = random.Random(format)
    for number in range(SCALE * (20 if format in IN_PROCESS else 1)):
        inside = whole.startswith(b"PK") and number % 3 != 1
        content, like = (damaged_inside if inside else damaged)(whole, chance), Conventions()
        with contextlib.suppress(Problem):
            table = read(content).table
            like = Conventions.model_validate_json(table.conventions.model_dump_json())
            for column in table.profiles:
                json.dumps(column.describe().model_dump(), allow_nan=False)
        with contextlib.suppress(Problem):
            score(content, {"x": "number", "sold": "date"}, like=like)
