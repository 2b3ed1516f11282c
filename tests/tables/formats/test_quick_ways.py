"""Each quick way of reading gives what the csv and json modules do, and leaves the rest alone."""

import csv
import io
import json
import random
import re
from datetime import datetime, timedelta

import polars as pl
import psutil
import pytest

from gradserve.tables.formats import uniform
from gradserve.tables.formats.records import _is_regular, start_of_tail
from gradserve.tables.rows.footers import TAIL_ROWS

SMALL = {"piece_bytes": 4000}


def written(rows, **how):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **how).writerows(rows)
    return text.getvalue()


def test_regular_text_is_what_the_standard_describes():
    cell, draw = r'(?:"(?:[^"]|"")*"|[^",\n]*)', random.Random(0)
    standard, found = re.compile(rf"(?:{cell}(?:,{cell})*\n)*"), set()
    for _ in range(3000):
        parts = draw.choices(
            ['"a",', "bb,", '"x""y"\n', '",\n",', '"', "c"], [9] * 4 + [1, 1], k=25
        )
        text = "".join(parts) + "\n"
        found.add(regular := _is_regular(text.encode(), len(text), ","))
        assert regular == bool(standard.fullmatch(text)), text
    assert found == {True, False}


@pytest.mark.parametrize("broken", [None, 0, 59, 60, 61, 99])
def test_the_tail_is_counted_in_records_where_cells_span_lines(broken):
    rows = [[n, "a\nb" if n == broken else "c"] for n in range(60 + TAIL_ROWS)]
    text, above = (written(part, quoting=csv.QUOTE_ALL).encode() for part in (rows, rows[:60]))
    assert start_of_tail(text + b'"1","unfin') == len(above)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("first_blank", [0, 900])
def test_a_blank_word_is_blank_among_numbers_and_a_level_among_text(read, quoting, first_blank):
    draw = random.Random(1)
    x = [n + 0.25 if n < first_blank or draw.random() < 0.8 else None for n in range(2000)]
    country = draw.choices(["NA", "Korea, South", "FR"], k=2000)
    rows = [["NA" if a is None else a, b] for a, b in zip(x, country, strict=True)]
    rows[1500][0], x[1500] = "null", None
    result = read(written([["x", "country"], *rows], quoting=quoting), **SMALL)
    assert result.columns == {"x": x, "country": country}


def test_a_row_of_blank_words_stays_a_row(read):
    rows = [["NA", "NA"] if n % 7 == 3 else [n + 0.25, 0.5 * n] for n in range(2000)]
    result = read(written([["x", "y"], *rows]), **SMALL)
    assert result.columns["x"] == [None if x == "NA" else x for x, _ in rows]


def test_a_quoted_separator_cannot_hide_a_short_row(refusal):
    rows = [[n + 0.25, "a", 0.5] for n in range(2000)]
    rows[1000], rows[1001] = [1.5, "a,b", 0.5], [1.5, "a"]
    assert "1003" in refusal(written([["x", "c", "y"], *rows]), **SMALL).detail


def records(count):
    draw = random.Random(2)
    texts = ["a", 'q"\\/', "é\t", "漢", None]
    return [
        {
            "^x.*$": draw.choice([draw.gauss() * 10 ** draw.randint(-30, 12), n, None]),
            'é"\\': draw.choice(texts),
            "*": draw.random() < 0.5,
        }
        for n in range(count)
    ]


@pytest.mark.parametrize("how", [{}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_uniform_json_lines_are_read_quickly_and_as_records_are(read, monkeypatch, how):
    rows, quick, batch = records(1500), [], uniform._batch
    monkeypatch.setattr(uniform, "_batch", lambda *given: quick.append(1) or batch(*given))
    result = read("\r\n".join(json.dumps(row, **how) for row in rows), **SMALL)
    assert quick
    assert result.columns["^x.*$"] == [row["^x.*$"] for row in rows]
    assert result.columns == read(rows).columns


@pytest.mark.parametrize(
    "late", [{"new": 1}, {"^x.*$": "2.5"}, {"*": 3}, {"^x.*$": 10**17 + 1}, {'é"\\': "😀"}]
)
def test_a_late_line_that_differs_is_read_rightly(read, late):
    rows = records(600)
    rows[550] |= late
    assert read("\n".join(map(json.dumps, rows)), **SMALL).columns == read(rows).columns


@pytest.mark.parametrize(
    ("line", "code"),
    [('{"x": 1, "x": 2}', "repeated_key"), ('{"x": 01, "y": 2}', "invalid_json")],
)
def test_a_late_faulty_line_is_refused(refusal, line, code):
    assert refusal('{"x": 1, "y": 2}\n' * 600 + line, **SMALL).code == code


@pytest.mark.parametrize(
    ("late", "value"),
    [("12", 12), ("+12", 12), (" 12", 12), ("", None), ("NA", None), ("1.5", 1.5), ("1e3", 1000)],
)
def test_a_long_column_of_whole_numbers_may_end_in_any_number(read, late, value):
    numbers = [n % 701 - 300 for n in range(9000)]
    found = read(written([("x", "y"), *((n, 1) for n in numbers), (late, 1)])).columns
    assert found["x"] == [*numbers, value]


@pytest.mark.parametrize("code", ["007", "00"])
def test_one_leading_zero_among_many_whole_numbers_makes_them_codes(read, code):
    cells = [*map(str, range(9000)), code]
    assert read(written([("x", "y"), *((cell, 1) for cell in cells)])).columns["x"] == cells


@pytest.mark.parametrize("late", ["2030-01-02T00:00:00", "2030-01-02", "2 Jan 2030"])
def test_a_long_column_of_iso_times_may_end_in_any_date(read, late):
    times = [datetime(2020, 1, 1) + timedelta(seconds=7777 * n) for n in range(9000)]
    rows = [("t", "y"), *((time.isoformat(), 1) for time in times), (late, 1)]
    assert read(written(rows)).columns["t"] == [*times, datetime(2030, 1, 2)]


def test_one_unpacker_serves_files_until_one_is_damaged(read, refusal, saved):
    def unpackers():
        children = psutil.Process().children()
        return [c for c in children if any("unpacking" in word for word in c.cmdline())]

    content = saved(pl.DataFrame({"x": [1.5, 2.5]}), "parquet")
    read(content)
    [kept] = unpackers()
    assert read(saved(pl.DataFrame({"z": [7.5]}), "ipc_stream")).columns == {"z": [7.5]}
    assert unpackers() == [kept]
    assert refusal(content[:-9]).code == "damaged_file"
    assert not unpackers()
    assert read(content).columns == {"x": [1.5, 2.5]}
