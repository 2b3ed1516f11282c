import gzip

import pytest
from pydantic import ValidationError

from gradserve import limits
from gradserve.schemas.datasets import ReadOptions
from gradserve.tables import read_file

PLAIN = "x,city\n1.5,Zürich\n2,Köln\n"
COLUMNS = {"x": [1.5, 2], "city": ["Zürich", "Köln"]}


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.replace(",", separator) for separator in (",", ";", "\t", "|", " , ")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n")),
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        gzip.compress(PLAIN.encode(), mtime=0),
        PLAIN.rstrip(),
        "sep=;\n" + PLAIN.replace(",", ";"),
        '"x","city"\n"1.5","Zürich"\n"2", "Köln" \n',
        "x,city\n1.5,Zürich,\n2,Köln,\n",
        "x,city,\n1.5,Zürich\n2,Köln\n",
        "x,city\n1.5,Zürich\n   \n,\n2,Köln\n,,,\n",
    ],
)
def test_ways_of_saving_give_the_same_table(read, content):
    assert read(content).columns == COLUMNS


def test_semicolons_with_decimal_commas(read):
    assert read("\ufeffx;y\n1,5;4\n2,5;6\n").columns == {"x": [1.5, 2.5], "y": [4, 6]}
    assert read("1,5;4\n2,5;6\n").columns == {"column_1": [1.5, 2.5], "column_2": [4, 6]}


def test_one_column_with_decimal_commas_is_not_two(read):
    assert read("x\n1,5\n2,5\n").columns == {"x": [1.5, 2.5]}


def test_runs_of_spaces_part_numbers_but_not_words(read):
    assert read(" x    y\n1.5   2 \n 30   4\n").columns == {"x": [1.5, 30], "y": [2, 4]}
    assert read("home town\nSan Jose\nNew York\n").columns == {
        "home town": ["San Jose", "New York"]
    }


def test_separator_and_encoding_overrides(read):
    content = "x:miasto\n1:Łódź\n".encode("cp1250")
    assert read(content, separator=":", encoding="cp1250").columns["miasto"] == ["Łódź"]


@pytest.mark.parametrize("text", ["£5 note", "°C", "m²", "Реза", "菜仿", "19 ℃, 36 µm"])
def test_utf8_is_never_taken_for_windows_1252(read, text):
    assert read(f"x;y\n{text};1\n").columns["x"] == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_last(read, encoding):
    content = ("x,city\n" + "1,Bern\n" * 200_000 + "2,Zürich\n").encode(encoding)
    assert read(content).profiles["city"].levels == {"Bern": 200_000, "Zürich": 1}


def test_a_change_of_encoding_is_refused(refusal):
    content = ("x,city\n" + "1,Köln\n" * 100_000).encode() + "2,Zürich\n".encode("cp1252")
    problem = refusal(content)
    assert problem.code == "wrong_encoding" and "`encoding`" in problem.detail


@pytest.mark.parametrize("piece_bytes", [50, 700, 2**24])
@pytest.mark.parametrize(
    ("typed", "cell"),
    [
        ('"a,\n""b""\r\nc"', 'a,\n"b"\r\nc'),
        ("tall 5'10\"", "tall 5'10\""),
        ('say "hi" twice', 'say "hi" twice'),
        ("x^2", "x^2"),  # the first bytes of a zlib stream
    ],
)
def test_quotes_survive_any_cut(read, typed, cell, piece_bytes):
    rows = "".join(f"{typed},{number}\n" for number in range(150))
    result = read("text,n\n" + rows, piece_bytes=piece_bytes)
    assert result.columns == {"text": [cell] * 150, "n": list(range(150))}


@pytest.mark.parametrize("piece_bytes", [100, 2**24])
@pytest.mark.parametrize("row", ["7", "7,8,9", "7,8,", "7\n1,2,3"])
@pytest.mark.parametrize("rows_after", [0, 100])
def test_a_ragged_row_is_refused_with_its_line(refusal, row, rows_after, piece_bytes):
    text = "x,y\n" + "1.5,2\n" * 100 + f"{row}\n" + "1.5,2\n" * rows_after
    problem = refusal(text, piece_bytes=piece_bytes)
    assert problem.code == "ragged_row" and "line 102 " in problem.detail


@pytest.mark.parametrize("piece_bytes", [100, 2**24])
def test_lines_are_counted_as_an_editor_does(read, piece_bytes):
    text = "Title\n\ntext,x\n" + '"two\nlines",1\n\n' * 60 + "a,oops\n"
    assert "in line 184" in read(text, piece_bytes=piece_bytes).profiles["x"].problem


@pytest.mark.parametrize("after", ["", "2,b\n", '2,b\n3,"c"\n'])
def test_an_open_quote_does_not_swallow_rows(refusal, after):
    problem = refusal('x,text\n1,"a\n' + after)
    assert problem.code == "unclosed_quote" and "line 2" in problem.detail


def test_an_empty_line_is_a_row_only_with_one_column(read):
    assert read("x\n1\n\n3\n").columns == {"x": [1, None, 3]}
    assert "1 empty row" in read("x,y\n1,2\n,\n3,4\n").notes["empty_rows"].message


@pytest.mark.parametrize("content", ["", "\n\n", "x,y", "x,y\n", "x,y\n,\n", "\ufeff"])
def test_a_file_without_rows_is_refused(refusal, content):
    assert refusal(content).code == "no_rows"


@pytest.mark.parametrize(
    "content", [b"%PDF-1.7\n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", b"<!DOCTYPE html>", bytes(99)]
)
def test_other_formats_are_unsupported(refusal, content):
    assert refusal(content).status == 415


def test_the_expanded_size_is_limited(refusal):
    problem = refusal(gzip.compress(b"x,y\n" + b"1,2\n" * 10**6), max_bytes=10**6)
    assert (problem.status, problem.code) == (413, "file_too_large")


def test_a_cut_off_gzip_is_refused(refusal):
    assert refusal(gzip.compress(PLAIN.encode() * 99)[:-9]).code == "damaged_file"


def test_the_width_is_limited(refusal):
    assert refusal("1," * limits.COLUMNS + "1\n").code == "too_many_columns"


def test_a_failure_to_store_a_piece_passes_through(tmp_path):
    def keep(number, piece):
        if number == 2:
            raise EOFError("from the caller")

    path = tmp_path / "table.csv"
    path.write_text("x,y\n" + "1,2\n" * 1000)
    with path.open("rb") as file, pytest.raises(EOFError, match="from the caller"):
        read_file(file, ReadOptions(), keep, max_bytes=10**6, piece_bytes=400)


@pytest.mark.parametrize(
    "option",
    [
        *({"separator": separator} for separator in ("", ";;", '"', "\n", "§")),
        *({"encoding": encoding} for encoding in ("klingon", "zip", "a\0")),
        *({"date_format": text} for text in ("dd/mm/yyyy", "%d/%m", "%Y %Q", "%d/%M/%Y", "%Y%")),
    ],
)
def test_an_override_that_cannot_work_is_refused(option):
    with pytest.raises(ValidationError, match=next(iter(option))):
        ReadOptions(**option)
