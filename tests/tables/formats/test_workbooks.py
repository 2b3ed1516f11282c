import io
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import pytest
import xlsxwriter

ROWS = [["x", "sold", "new"], [1.5, datetime(2024, 1, 31, 8), True], ["2", "2024-02-01", False]]
COLUMNS = {
    "x": [1.5, 2],
    "sold": [datetime(2024, 1, 31, 8), datetime(2024, 2, 1)],
    "new": ["true", "false"],
}


def test_real_and_typed_in_values_mix(read, workbook):
    assert read(workbook(data=ROWS)).columns == COLUMNS


def test_titles_totals_and_margins_are_left_out(read, workbook):
    result = read(workbook(at=(2, 3), data=[["Sales"], [], *ROWS, [], ["Total", 2]]))
    assert result.columns == COLUMNS
    assert "row 3" in result.notes["title_rows"].message
    assert "row 9" in result.notes["total_rows"].message


def test_late_text_is_named_by_its_row(read, workbook):
    content = workbook(at=(1, 0), data=[["x", "y"], *[[1, 2]] * 200, ["12 approx", 2]])
    assert "'12 approx' in row 203" in read(content, piece_bytes=640).profiles["x"].problem


def test_the_first_sheet_with_a_table_is_read_unless_one_is_named(read, refusal, workbook):
    content = workbook(cover=[["Read me"], ["first"]], sales=ROWS, other=[["a", "b"], [1, 2]])
    result = read(content)
    assert result.columns == COLUMNS and "'sales'" in result.notes["sheet"].message
    assert read(content, sheet="other").columns == {"a": [1], "b": [2]}
    assert "'cover', 'sales', 'other'" in refusal(content, sheet="Sheet1").detail


def test_an_empty_workbook_has_no_rows(refusal, workbook):
    assert refusal(workbook(data=[])).code == "no_rows"


def test_a_stray_cell_in_the_far_corner_is_refused_before_it_is_allocated(refusal):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x")
        sheet.write("XFD1048576", 1)
    assert refusal(file.getvalue()).code == "sheet_too_large"


def test_the_expanded_size_is_limited(refusal, workbook):
    assert refusal(workbook(data=[[1, 2]] * 2000), max_bytes=50_000).status == 413


def test_a_cell_merged_down_a_column_counts_in_each_row(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["region", "y"])
        sheet.write_column("C3", [1, 2, 3, 4, 5])
        sheet.merge_range("B3:B4", "east")
        sheet.merge_range("B6:B7", "west")
    assert read(file.getvalue()).columns["region"] == ["east", "east", None, "west", "west"]


def written(write):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        write(book, book.add_worksheet())
    return file.getvalue()


def edited(content, part, edit):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name.endswith(part) else old.read(name))
    return file.getvalue()


def test_merges_may_span_rows_and_columns_at_once(read):
    def write(book, sheet):
        sheet.merge_range("A1:E2", "Sales")
        sheet.merge_range("A3:B4", "place")
        sheet.merge_range("C3:D3", "size")
        sheet.write_row("C4", ["area", "beds"])
        sheet.merge_range("E3:E4", "y")
        sheet.merge_range("A5:B6", "east")
        sheet.merge_range("C5:D6", "")
        sheet.write("C5", 3)
        sheet.write_column("E5", [1, 2])
        sheet.merge_range("A8:E9", "Source: a survey")

    expected = {"place": ["east"] * 2, "area": [3, 3], "beds": [3, 3], "y": [1, 2]}
    assert read(written(write)).columns == expected


def test_times_and_durations_are_seconds(read):
    def write(book, sheet):
        sheet.write_row("A1", ["at", "took"])
        for row, took in enumerate([timedelta(minutes=90), timedelta(hours=26)], start=1):
            sheet.write_datetime(row, 0, time(14, 30), book.add_format({"num_format": "hh:mm"}))
            sheet.write_datetime(row, 1, took, book.add_format({"num_format": "[h]:mm"}))

    assert read(written(write)).columns == {"at": [52_200] * 2, "took": [5400, 93_600]}


def with_formulas(*values):
    def write(book, sheet):
        sheet.write_row("B1", ["firm", "x", "y"])
        for row, value in enumerate(values, start=2):
            sheet.write_row(f"B{row}", [f"firm{row}", row])
            sheet.write_formula(f"D{row}", f"=IF(C{row}>2,2*C{row},0)", None, value)
        sheet.write_row(f"B{row + 1}", ["Total", "=SUM(C2:C3)"])

    return written(write)


@pytest.mark.parametrize("saved_as", [b"<v>0</v>", b"<v></v>", b"<v />", b""])
def test_formulas_that_were_never_calculated_are_a_problem(read, saved_as):
    content = edited(with_formulas(0, 0), "sheet1.xml", lambda x: x.replace(b"<v>0</v>", saved_as))
    result = read(content)
    assert all(word in result.profiles["y"].problem for word in ("'y'", "D2", "recalculate"))
    assert result.columns["x"] == [2, 3]


def test_formulas_with_saved_values_are_read(read):
    assert read(with_formulas(0, 6)).columns["y"] == [0, 6]
    calculated = edited(
        with_formulas(0, 0), "workbook.xml", lambda x: x.replace(b"fullCalc", b"no")
    )
    assert read(calculated).columns["y"][:2] == [0, 0]


@pytest.mark.parametrize("name", ["table.xls", "table.ods"])
def test_xls_and_ods_are_read(read, name):
    days = [datetime(2024, 1, 31), datetime(2024, 2, 1)]
    content = (Path(__file__).with_name("samples") / name).read_bytes()
    assert read(content).columns == {"x": [1.5, 2], "city": ["Köln", "Bern"], "sold": days}


def test_a_far_remark_is_refused_by_name_but_not_in_another_sheet(read, refusal):
    def write(book, sheet):
        for each in (sheet, book.add_worksheet("notes")):
            each.write_column("A1", ["x", 1, 2])
            each.write_column("B1", ["y", 3, 5])
        each.write("Z1048576", "a remark")

    assert read(written(write)).frame.height == 2
    problem = refusal(written(write), sheet="notes")
    assert problem.code == "sheet_too_large" and "Z1048576" in problem.detail


def test_what_would_expand_out_of_proportion_is_refused(refusal, workbook):
    copies = workbook(data=[["x", "y"], *[["a" * 32_000] * 2] * 5000])
    far = b'<row r="1048576"><c><v>1</v></c></row><row r="9">' + b"<c><v>1</v></c>" * 30
    unplaced = edited(
        workbook(a=ROWS),
        "sheet1.xml",
        lambda x: x.replace(b"</sheetData>", far + b"</row></sheetData>"),
    )
    ods = (Path(__file__).with_name("samples") / "table.ods").read_bytes()
    repeats = b'<table:table-row table:number-rows-repeated="900000">'
    wide = b'<table:table-cell table:number-columns-repeated="30" '
    repeated = edited(
        ods,
        "content.xml",
        lambda x: x.replace(b"<table:table-row>", repeats, 1).replace(
            b"<table:table-cell ", wide, 1
        ),
    )
    for content in (copies, unplaced, repeated):
        assert refusal(content).code == "sheet_too_large"
