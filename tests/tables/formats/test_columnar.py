import io
import tempfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from gradserve.schemas.datasets import ReadOptions
from gradserve.tables import read_file

formats = pytest.mark.parametrize("format", ["parquet", "ipc", "ipc_stream"])


@formats
def test_every_dtype_becomes_a_number_a_category_or_a_date(read, saved, format):
    noon = pl.Series([datetime(2024, 1, 31, 12), None], dtype=pl.Datetime("ns"))
    frame = pl.DataFrame(
        {
            "small": pl.Series([1, 2], dtype=pl.UInt8),
            "real": [0.5, float("nan")],
            "money": [Decimal("1.25"), None],
            "flag": [True, None],
            "level": pl.Series(["a", "b"], dtype=pl.Categorical),
            "day": [date(2024, 1, 31), None],
            "zoned": noon.dt.replace_time_zone("Europe/Berlin"),
            "wait": [timedelta(minutes=1.5), None],
            "tags": [[1, 2], None],
        }
    )
    assert read(saved(frame, format)).columns == {
        "small": [1, 2],
        "real": [0.5, None],
        "money": [1.25, None],
        "flag": ["true", None],
        "level": ["a", "b"],
        "day": [datetime(2024, 1, 31), None],
        "zoned": [datetime(2024, 1, 31, 11), None],
        "wait": [90, None],
        "tags": ["[1,2]", None],
    }


@formats
def test_a_file_on_disk_is_read_in_pieces_and_can_be_read_again(saved, format):
    with tempfile.TemporaryFile() as file:
        file.write(saved(pl.DataFrame({"x": range(100_000)}), format))
        for _ in range(2):
            table = read_file(
                file, ReadOptions(), lambda *_: None, max_bytes=10**7, piece_bytes=80_000
            )
            assert table.piece_rows == [10_000] * 10
            assert table.profiles[0].mean == pytest.approx(49_999.5)


def test_infinity_is_named_by_its_row(read, saved):
    content = saved(pl.DataFrame({"x": [1.0, 2.0, float("inf")]}), "parquet")
    assert "'inf' in row 3" in read(content).profiles["x"].problem


def test_a_date_beyond_the_calendar_is_refused(refusal, saved):
    frame = pl.DataFrame({"day": pl.Series([2**31 - 1]).cast(pl.Date)})
    assert "'day'" in refusal(saved(frame, "parquet")).detail


@pytest.mark.parametrize("value", [0, "a" * 1000])
def test_the_expanded_size_is_limited(refusal, saved, value):
    content = saved(pl.select(x=pl.repeat(value, 20_000)), "parquet")
    assert refusal(content, max_bytes=150_000 if value == 0 else 10**6).status == 413


@formats
def test_a_cut_off_file_is_refused(refusal, saved, format):
    assert refusal(saved(pl.DataFrame({"x": range(100)}), format)[:-40]).code == "damaged_file"


def test_a_negative_row_count_does_not_abort_the_process(refusal, saved):
    content = saved(pl.DataFrame({"x": [0.5] * 20}), "parquet")
    # A data page's header opens with its count of values, zigzag-coded: 20 is 0x28 and -21 is 0x29.
    assert b"\x2c\x15\x28" in content
    assert refusal(content.replace(b"\x2c\x15\x28", b"\x2c\x15\x29")).code == "damaged_file"


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream"])
def test_compressed_arrow_is_limited_by_its_expanded_size(refusal, write):
    file = io.BytesIO()
    getattr(pl.select(x=pl.repeat(0.0, 2_000_000)), write)(file, compression="zstd")
    assert refusal(file.getvalue(), max_bytes=10**6).status == 413


def sample(name):
    return (Path(__file__).with_name("samples") / name).read_bytes()


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_an_odd_type_costs_at_most_its_own_column(read, format):
    result = read(sample(f"odd.{format}"))
    problems = {name for name, column in result.profiles.items() if column.problem}
    assert problems == {"decimal256", "nested_binary"}
    assert {name: cells for name, cells in result.columns.items() if name not in problems} == {
        "x": [1.5, 2.5],
        "period": [datetime(2021, 1, 1), datetime(2021, 2, 1)],
        "interval": ['{"left":0,"right":1}', '{"left":1,"right":2}'],
        "json": ['{"a":1}', None],
        "zone": [datetime(2024, 1, 31, 12), None],
        "unannotated": ["Köln", None],
    }


def test_a_stream_with_decimal256_keeps_its_other_columns(read):
    assert {"x", "zone", "unannotated"} <= read(sample("odd.arrows")).columns.keys()


def test_int96_timestamps_reach_the_whole_calendar(read):
    moments = [datetime(1500, 1, 2), datetime(9999, 12, 31), datetime(2024, 1, 31, 12)]
    assert read(sample("int96.parquet")).columns["at"] == moments


def test_bytes_are_text_if_they_can_be_except_for_a_released_model(read, score, saved):
    content = saved(pl.DataFrame({"x": [b"ab", b"\xff\0"]}), "parquet")
    assert read(content).columns["x"] == ["ab", "ff00"]
    assert score(content, {"x": "category"})[1]["x"].to_list() == ["6162", "ff00"]


def test_a_dictionary_of_long_texts_is_limited_by_what_it_expands_to(refusal, saved):
    texts = pl.Series(["a" * 100_000, "b" * 100_000]).cast(pl.Categorical).gather([0, 1] * 4000)
    problem = refusal(saved(texts.to_frame("x"), "parquet"), max_bytes=10**10)
    assert problem.status == 413 and "long texts" in problem.detail
