"""Later rows are read as the earlier ones were, where they do not show otherwise."""

from datetime import datetime

import pytest

from gradserve.errors import Invalid
from gradserve.tables import Conventions, typed_json

FEBRUARY, JANUARY = datetime(2024, 2, 1), datetime(2024, 1, 2)


@pytest.fixture
def learnt(read):
    def learnt(content, **options):
        stored = read(content, **options).table.conventions.model_dump_json()
        return Conventions.model_validate_json(stored)

    return learnt


@pytest.mark.parametrize(
    ("earlier", "options", "later", "value"),
    [
        ("x,y\n31/01/2024,1\n", {}, "x,y\n01/02/2024,1\n", FEBRUARY),
        ("x,y\n01/31/2024,1\n", {}, "x,y\n01/02/2024,1\n", JANUARY),
        ("x,y\n01/03/2024,1\n", {"date_format": "%d/%m/%Y"}, "x,y\n01/02/2024,1\n", FEBRUARY),
        ("x,y\n01/03/2024,1\n", {"date_format": "%d/%m/%Y"}, "x,y\n01-02-2024,1\n", FEBRUARY),
        (
            "x,y\n01/03/2024,1\n",
            {"date_format": "%d/%m/%Y"},
            "x,z\n01/02/2024,1/31/2024\n",
            JANUARY,
        ),
        ("x,y\n24 d5,1\n", {"date_format": "%y d%j"}, "x,y\n24 d32,1\n", FEBRUARY),
        ("x,y\n31/01/2024,1\n", {}, "x,y\n2024-01-02,1\n", JANUARY),
        ("x,y\n$1,1\n", {}, "x,y\n2,1\n$3,1\n", 2),
        ("x,y\n10:30,1\n", {}, "x,y\n0:01,1\n", 60),
        ("x,y\n45000,1\n", {"types": {"x": "date"}}, "x,y\n45323,1\n", FEBRUARY),
        ("x;y\n1,5;1\n", {}, "x;y\n1.234;1\n", 1234),
        ("x;y\n1,5;1\n", {}, "x\n1.234\n", 1234),
        ("x;y\n1;1,5\n", {}, "x\ty\n1.234\t1\n", 1234),
        ("x;y\n1.234;1\n", {"decimal": "."}, "x;y\n1.234;1\n", 1.234),
        ("x,y\n1.234,1\n", {"decimal": ","}, "x,y\n1.234,1\n", 1234),
        ("x;y\n1,5;1\n", {}, "x;y\n1.5;1\n", 1.5),
        ("x;y\n1,5;1\n", {}, "x,y\n1.234,1\n", 1.234),
        ("x,y\n1,1\n", {"missing_values": ["tbd"]}, "x,y\ntbd,1\n2,1\n", None),
        ("x,y\n1,1\n2,1\n-999,1\n-999,1\n", {}, "x,y\n-999,1\n2,1\n", None),
        ("x,y\n1 kg,1\n", {}, "x,y\n2 kg,1\n3,1\n4,1\n", 2),
        ("x,y\n1,1\n", {}, "x,y\n $ -   ,1\n", 0),
        ("x,y\nYes,1\n", {}, "x,y\nYES.,1\n", "Yes"),
        ("x,y\nAA,1\n", {}, "x,y\naa,1\n", "aa"),
        (
            "x:y\nŁódź:1\n".encode("cp1250"),
            {"separator": ":", "encoding": "cp1250"},
            "x:y\nŁódź:1\n".encode("cp1250"),
            "Łódź",
        ),
    ],
)
def test_a_later_file_is_read_alike(read, score, learnt, earlier, options, later, value):
    like = learnt(earlier, **options)
    assert score(later, {"x": like.columns["x"].type}, like=like)[1]["x"][0] == value
    assert read(later, like=like).columns["x"][0] == value


def test_more_rows_get_the_earlier_names_and_types(read, learnt):
    like = learnt("Code,y\n01,1\n")
    assert read([{"CODE": 2, "y": 3}], like=like).columns == {"Code": ["2"], "y": [3]}


def test_the_earlier_sheet_is_read_if_it_is_there(score, learnt, workbook):
    first, second = [["x", "y"], [1, 2]], [["x", "y"], [3, 4]]
    like = learnt(workbook(old=first, new=second), sheet="new")
    assert score(workbook(old=first, new=second), {"x": "number"}, like=like)[1].item() == 3
    assert score(workbook(old=first), {"x": "number"}, like=like)[1].item() == 1


@pytest.mark.parametrize(
    ("earlier", "later"), [("1 kg", "2 lb"), ("14.5", "14:30"), ("$1", "€2"), ("1:02:15", "59:30")]
)
def test_another_unit_is_refused(read, score, learnt, earlier, later):
    like = learnt(f"x,y\n{earlier},1\n")
    assert read(f"x,y\n{later},1\n", like=like).profiles["x"].problem
    with pytest.raises(Invalid, match=f"{later}|'€'"):
        score(f"x,y\n{later},1\n", {"x": "number"}, like=like)
    with pytest.raises(Invalid, match=later):
        typed_json([{"x": later}], {"x": "number"}, like)


@pytest.mark.parametrize(
    ("earlier", "later", "cause"),
    [("10:30", ["0.45"], "holds times"), ("31/01/2024", ["01/02/2024", "1/31/2024"], "day first")],
)
def test_what_the_joined_file_would_refuse_is_refused(read, score, learnt, earlier, later, cause):
    like = learnt(f"x,y\n{earlier},1\n")
    text = "x,y\n" + "".join(f"{cell},1\n" for cell in later)
    assert cause in read(text, like=like).profiles["x"].problem
    with pytest.raises(Invalid, match=cause):
        score(text, {"x": like.columns["x"].type}, like=like)


@pytest.mark.parametrize("place", [0, 150, 300])
def test_the_scale_rests_on_all_pieces(read, learnt, place):
    def problem(earlier, usual, odd):
        cells = [usual] * place + [odd] + [usual] * (300 - place)
        text = "x,y\n" + "".join(f"{cell},1\n" for cell in cells)
        return read(text, like=learnt(f"x,y\n{earlier},1\n"), piece_bytes=400).profiles["x"].problem

    assert "no % sign" in problem("40%", "0.25", "12.5")
    assert problem("10:30", "60", "36000") is None


@pytest.mark.parametrize("far", [99, 999, -999])
def test_a_scored_row_does_not_depend_on_its_neighbours(score, learnt, far):
    like = learnt("x,y\n1,1\n5,1\n")
    typed = score(f"x\n{far}\n{far}\n3\n", {"x": "number"}, like=like)[1]
    assert typed["x"].to_list() == [far, far, 3]


def test_more_rows_may_bring_a_sentinel_unless_earlier_rows_had_such_numbers(read, learnt):
    later = "x,y\n1,1\n2,1\n999,1\n999,1\n"
    for earlier, options, value in (
        ("5", {}, None),
        ("900", {}, 999),
        ("5", {"types": {"x": "number"}}, 999),
    ):
        like = learnt(f"x,y\n1,1\n{earlier},1\n", **options)
        assert read(later, like=like).columns["x"][-1] == value


def test_what_a_program_writes_has_one_meaning(learnt):
    like = learnt("x;d\n1,5;2024-31-01\n", date_format="%Y-%d-%m")
    data = {"x": ["1.234", 1.234, "1,234", "1.234,5"], "d": ["2024-01-02"] * 4}
    typed = typed_json(data, {"x": "number", "d": "date"}, like)
    assert typed["x"].to_list() == [1.234, 1.234, 1.234, 1234.5] and typed["d"][0] == JANUARY


def test_the_default_reads_as_the_release_did(score):
    text = "x,lift\n-999,yes\n-999,YES\n -   ,Yes\n"
    typed = score(text, {"x": "number", "lift": "category"})[1]
    assert typed.rows() == [(-999, "yes"), (-999, "YES"), (None, "Yes")]
