import io
import zipfile
from datetime import datetime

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


def test_another_zip_archive_is_unsupported(refusal):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("table.csv", "x\n1\n")
    assert refusal(file.getvalue()).status == 415


def test_a_cell_merged_down_a_column_counts_in_each_row(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["region", "y"])
        sheet.write_column("C3", [1, 2, 3, 4, 5])
        sheet.merge_range("B3:B4", "east")
        sheet.merge_range("B6:B7", "west")
    assert read(file.getvalue()).columns["region"] == ["east", "east", None, "west", "west"]
