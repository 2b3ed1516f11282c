from datetime import datetime

import polars as pl
import pytest

from gradserve.errors import Invalid
from gradserve.tables import typed_json

TYPES = {"x": "number", "zip": "category"}


def test_a_file_gives_its_own_cells_and_the_typed_features(score):
    cells, typed, _ = score("note;zip; x \n12 approx;10001;1,50\n;02134;NA\n", TYPES)
    assert cells.rows() == [("12 approx", "10001", "1,50"), (None, "02134", "NA")]
    assert [name.strip() for name in cells.columns] == ["note", "zip", "x"]
    assert typed.to_dict(as_series=False) == {"x": [1.5, None], "zip": ["10001", "02134"]}


def test_postcodes_match_their_levels_in_every_format(score, saved, workbook):
    frame = pl.DataFrame({"x": [1], "zip": [10001.0]})
    for content in (saved(frame, "parquet"), saved(frame, "json"), workbook(a=[TYPES, [1, 10001]])):
        assert score(content, TYPES)[1].rows() == [(1, "10001")]


@pytest.mark.parametrize(
    "content", ["x,a,a,\n1,inf,01/02/2024,\n", '[{"x": 1, "a": {"b": [2]}}]', "x,1,2\n1,3,4\n"]
)
def test_other_columns_cause_no_refusal(score, content):
    assert score(content, {"x": "number"})[1].rows() == [(1,)]


def test_other_columns_still_show_the_decimal_mark(score):
    assert score("x\ty\n1.234\t0,5\n", {"x": "number"})[1].rows() == [(1234,)]


def test_blank_rows_keep_their_place(score):
    assert score("x\n1\n\n5\n", {"x": "number"})[1]["x"].to_list() == [1, None, 5]
    assert score("x,zip\n,\n1,a\n", TYPES)[1].rows() == [(None, None), (1, "a")]


def test_a_model_without_features_gets_every_row(score):
    assert score("x\n1\n2\n", {})[1].height == 2
    assert typed_json([{}, {"x": 1}], {}).height == 2
    assert typed_json({"x": [1, 2, 3]}, {}).height == 3


def test_scoring_starts_again_when_a_late_piece_changes_the_reading(score):
    typed = score("x\n" + "1.234\n" * 300 + '"0,5"\n', {"x": "number"}, piece_bytes=200)[1]
    assert typed["x"].to_list() == [1234] * 300 + [0.5]


@pytest.mark.parametrize(
    ("content", "types", "code", "named"),
    [
        ("x,zipp\n1,a\n", TYPES, "missing_feature", "'zip'.*'zipp'"),
        ("x,zip\n1,a\nabc,b\n", TYPES, "unreadable_cell", "'x'.*'abc' in line 3"),
        ("x,zip\nabc,b\n", TYPES, "unreadable_cell", "'abc' in line 2"),
        ("x,zip,x\n1,a,2\n", TYPES, "duplicate_column", "'x'"),
        ("x,zip\n", TYPES, "no_rows", "row"),
        ("d\n01/03/2024\n", {"d": "date"}, "unreadable_cell", "date_format"),
    ],
)
def test_a_file_that_cannot_be_scored_is_refused(score, content, types, code, named):
    with pytest.raises(Invalid, match=named) as caught:
        score(content, types)
    assert caught.value.code == code


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("type", "cells", "values"),
    [
        ("number", ["3", 3, 3.0, "5%", "", None, "NA"], [3, 3, 3, 0.05, None, None, None]),
        ("category", [10001, 10001.0, "10001", True], ["10001", "10001", "10001", "true"]),
        ("category", ["NA", " a ", "", None], ["NA", "a", None, None]),
        ("date", ["2024-01-31", "2024-01-31T01:00+01:00"], [datetime(2024, 1, 31)] * 2),
        ("date", [None, "NA"], [None, None]),
    ],
)
def test_json_cells_follow_the_rules_of_files(type, cells, values, copies):
    cells, values = cells * copies, values * copies
    types, expected = {"a": type, "b": type}, {"a": values, "b": values[::-1]}
    records = [{"b": b, "a": a, "extra": [1]} for a, b in zip(cells, cells[::-1], strict=True)]
    for data in (records, {"b": cells[::-1], "a": cells, "extra": 1}):
        assert typed_json(data, types).to_dict(as_series=False) == expected
    for cell, value in zip(cells[:7], values, strict=False):
        assert typed_json([{"a": cell}], {"a": type}).item() == value


@pytest.mark.parametrize(
    ("type", "cell"),
    [
        *(("number", cell) for cell in ("1,5", "abc", "inf", "1e999", "1_0", True)),
        *(("date", cell) for cell in ("31/01/2024", "01.03.2024", "2024-02-30", 5)),
    ],
)
def test_an_unreadable_json_cell_is_named(type, cell):
    with pytest.raises(Invalid, match=r"'b'.*record 2") as caught:
        typed_json([{"a": None, "b": None}, {"a": None, "b": cell}], {"a": type, "b": type})
    assert caught.value.code == "unreadable_cell"


@pytest.mark.parametrize(
    ("data", "code", "named"),
    [
        ([{"x": 1, "zip": "a"}, {"x": 1, "zipp": "a"}], "missing_feature", "Record 2.*'zipp'"),
        ({"x": [1]}, "missing_feature", "'zip'"),
        ([{"x": 1, "zip": ["a"]}], "nested_cell", "'zip'"),
        ([[1, "a"]], "not_a_table", "record"),
    ],
)
def test_json_that_cannot_be_scored_is_refused(data, code, named):
    with pytest.raises(Invalid, match=named) as caught:
        typed_json(data, TYPES)
    assert caught.value.code == code


def test_names_match_in_any_case_unless_that_is_ambiguous(score):
    assert score("X,Z ip\n1,a\n", TYPES)[1].rows() == [(1, "a")]
    assert typed_json({"X": [1], "ZIP": ["a"]}, TYPES).rows() == [(1, "a")]
    with pytest.raises(Invalid, match="lacks 'X'"):
        typed_json([{"x": 1}], {"x": "number", "X": "number"})


def test_keys_match_as_they_did_in_training():
    assert typed_json([{" x ": 1, "zip": "a"}], TYPES).rows() == [(1, "a")]
