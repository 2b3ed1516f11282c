import io
import zipfile

import polars as pl
import pytest

FRAME = pl.DataFrame({"x": [1.5, 2], "city": ["Köln", "Bern"]})


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize("format", ["csv", "json", "parquet", "xlsx"])
def test_a_zip_that_holds_one_table_is_read(read, saved, workbook, format):
    table = workbook(a=[FRAME.columns, *FRAME.rows()]) if format == "xlsx" else saved(FRAME, format)
    files = {"data/": "", "data/table": table, "__MACOSX/data/._table": "x", "README.txt": "Hello"}
    assert read(zipped(files)).frame.equals(FRAME)


def test_a_zip_of_two_tables_or_of_a_zip_is_refused(refusal):
    problem = refusal(zipped({"a.csv": "x\n1\n", "b.csv": "x\n2\n"}))
    assert problem.status == 415 and "'a.csv', 'b.csv'" in problem.detail
    assert refusal(zipped({"a.zip": zipped({"a.csv": "x\n1\n"})})).status == 415


def test_the_expanded_size_is_limited(refusal):
    assert refusal(zipped({"a.csv": "x\n" + "1\n" * 10**5}), max_bytes=10**5).status == 413
