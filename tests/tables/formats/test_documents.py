from datetime import datetime

import pandas as pd
import pytest

from gradserve import limits
from gradserve.errors import Invalid, TooLarge
from gradserve.tables import parse_json, typed_json

COLUMNS = {"x": [1, 2.5], "city": ["Bern", None]}
RECORDS = '[{"x": 1, "city": "Bern"}, {"x": 2.5}]'


@pytest.mark.parametrize(
    "content",
    [
        [{"x": 1, "city": "Bern"}, {"city": "", "x": "2.5"}],
        COLUMNS,
        RECORDS,
        RECORDS.encode("utf-16"),
        f'{{"data": {RECORDS}, "page": 1}}',
        '{\n"x": [1, 2.5],\n"city": ["Bern", null]\n}',
        '{"data": {"x": [1, 2.5], "city": ["Bern", null]}}',
        '{"x": 1, "city": "Bern"}\r\n\r\n{"x": 2.5}',
    ],
)
def test_every_shape_gives_the_same_table(read, content):
    assert read(content).columns == COLUMNS


def test_a_key_may_first_appear_on_the_last_line(read):
    result = read('{"x": 1}\n' * 50 + '{"x": 2, "y": 3}\n', piece_bytes=1000)
    assert result.columns["y"] == [None] * 50 + [3]


def test_a_single_line_is_a_record_and_a_column_may_be_called_data(read):
    assert read('{"x": 1}\n').columns == {"x": [1]}
    assert read('{"data": [1], "y": [2]}').columns == {"data": [1], "y": [2]}


@pytest.mark.parametrize(
    ("content", "code", "named"),
    [
        ([{"x": 1}, {"x": [2]}], "nested_cell", "record 2"),
        ({"x": [1, {"a": 2}]}, "nested_cell", "'x'"),
        ([{"x": 1}, 2], "not_a_table", "Item 2"),
        ({"x": 1}, "not_a_table", "'x'"),
        (5, "not_a_table", "records"),
        ({"x": [1], "y": [1, 2]}, "ragged_columns", "'y'"),
        ([], "no_rows", "row"),
        ([{}], "no_rows", "row"),
        ({"x": []}, "no_rows", "row"),
        ('{"x": 1}\n{"x": 2}\n{"x": \n', "invalid_json", "line 3"),
        ('// a remark\n{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n', "invalid_json", "a remark"),
    ],
)
def test_what_is_no_table_is_refused(refusal, content, code, named):
    problem = refusal(content)
    assert problem.code == code and named in problem.detail


def test_a_boolean_among_numbers_is_named(read):
    assert "'true' in record 3" in read({"x": [1, 2, True]}).profiles["x"].problem


@pytest.mark.parametrize("value", ["NaN", "1e999", "-Infinity"])
def test_a_number_that_is_not_finite_is_refused(value):
    with pytest.raises(Invalid, match=value):
        parse_json(f'{{"x": [{value}]}}'.encode())


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b'"\\ud800"', b"[" * 5000])
def test_bad_syntax_is_refused(body):
    with pytest.raises(Invalid):
        parse_json(body)


def test_depth_is_limited_and_brackets_in_text_do_not_count():
    def nested(depth, inner=b"1"):
        return b"[" * depth + inner + b"]" * depth

    assert parse_json(nested(limits.JSON_DEPTH, b'"[[[["'))
    with pytest.raises(Invalid, match="nested"):
        parse_json(nested(limits.JSON_DEPTH + 1))


def test_size_is_limited(monkeypatch, refusal):
    monkeypatch.setattr(limits, "JSON_BYTES", 20)
    with pytest.raises(TooLarge):
        parse_json(RECORDS.encode())
    assert refusal(RECORDS).code == "json_too_large"


def test_millions_of_empty_lists_are_refused_before_they_are_made():
    with pytest.raises(TooLarge, match="lists and objects"):
        parse_json(b"[" + b"[]," * limits.JSON_CONTAINERS + b"not even JSON")


@pytest.mark.parametrize("orient", ["columns", "split", "index", "table"])
@pytest.mark.parametrize("index", [None, [7, 3], ["a", "b"]])
@pytest.mark.filterwarnings("ignore:.*epoch")
def test_every_form_of_pandas_gives_the_same_table(read, orient, index):
    columns = {
        "x": [1.5, 2],
        "city": ["Bern", "Graz"],
        "sold": [datetime(1971, 1, 31), datetime(2024, 2, 1)],
    }
    text = pd.DataFrame(columns, index).to_json(orient=orient)
    expected = {"index": index, **columns} if index == ["a", "b"] else columns
    assert read(text).columns == read(parse_json(text.encode())).columns == expected
    typed = typed_json(parse_json(text.encode()), {"x": "number", "sold": "date"})
    assert typed["sold"].to_list() == columns["sold"]


def test_large_numbers_in_a_form_of_pandas_are_no_dates(read):
    assert read({"cap": {"0": 1_700_000_000_001}}).columns == {"cap": [1_700_000_000_001]}


@pytest.mark.parametrize(
    "text",
    [
        '[{"x": 1, "x": 2}]',
        '[{"at": "10:00", "x" : 1, "\\u0078": 2}]',
        '{"x": [1], "x": [2]}',
        '{"x": 1}\n{"x": 1, "x": 2}\n',
    ],
)
def test_a_repeated_key_is_refused(refusal, text):
    problem = refusal(text)
    assert problem.code == "repeated_key" and "'x'" in problem.detail


def test_text_that_looks_like_a_key_is_none(read):
    assert read(r'[{"x": "a \"x\": b : c"}]').columns == {"x": ['a "x": b : c']}


def test_records_that_share_no_keys_are_refused(read, refusal):
    records = [{f"k{n}": 1, "y": n} for n in range(5000)]
    assert (
        refusal(records).code
        == refusal(dict(zip(map(str, range(5000)), records, strict=True))).code
        == "too_sparse"
    )
    assert read(records[:100]).frame.shape == (100, 101)
