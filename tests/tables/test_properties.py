import csv
import gzip
import io
import random
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)

rows = st.lists(
    st.tuples(
        st.integers(-(10**6), 10**6).map(float),
        st.none() | st.integers(-(10**9), 10**9).map(lambda number: number / 64),
        st.none() | st.text('ab ,;"\n\té€', max_size=6).map(lambda text: f"x{text}y"),
        st.datetimes(datetime(1950, 1, 1), datetime(2050, 1, 1)).map(
            lambda moment: moment.replace(microsecond=0, fold=0)
        ),
    ),
    min_size=2,
    max_size=8,
)
SCHEMA = {"n": pl.Float64, "x": pl.Float64, "level": pl.String, "at": pl.Datetime("us")}

AWKWARD = [
    *("1", "-2", "007", "0.5", "1.234", "1,234", "0,5", "1 000", "$3", "€3", "5%", "(4)", "1e3"),
    *(
        "",
        " ",
        "NA",
        "inf",
        "a",
        "b c",
        'd"e',
        "f\ng",
        "12 kg",
        "-999",
        " -   ",
        "14:30",
        "A",
        "Total",
        "TRUE",
        "é",
    ),
    *("2024-01-31", "01/02/2024", "31/01/2024", "1/31/2024", "20240131", "2024-01-31 10:00"),
]


@quick
@given(rows, st.integers(50, 2000))
def test_neither_format_nor_piece_size_changes_the_table(read, saved, workbook, rows, piece_bytes):
    rows = [(0.0, 0.5, "a", datetime(2024, 1, 31)), *rows * 12]
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row")
    files = [saved(frame, format) for format in ("csv", "json", "ndjson", "ipc")]
    files += [
        gzip.compress(files[0]),
        frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n").encode("cp1252"),
        frame.write_csv(separator="\t", quote_style="always").encode("utf-16"),
        workbook(data=[list(SCHEMA), *rows]),
    ]
    for content in files:
        assert read(content, piece_bytes=piece_bytes * 4).frame.rows() == rows


@pytest.mark.parametrize("seed", range(20))
def test_piece_size_does_not_change_how_awkward_cells_are_read(read, seed):
    chance = random.Random(seed)
    kinds = [chance.sample(AWKWARD, 3) for _ in range(3)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=chance.choice(",;\t"))
    writer.writerow("abc")
    for row in range(120):
        writer.writerow([chance.choice(cells[: 1 + row // 50]) for cells in kinds])

    def verdict(piece_bytes):
        result = read(text.getvalue(), piece_bytes=piece_bytes)
        return result.columns, [(c.type, c.missing, not c.problem) for c in result.table.profiles]

    assert verdict(300) == verdict(2**24)
