import pytest

TABLE = "firm,x,y\nShell,1,10\nEni,2,20\nBP,4,40\n"


@pytest.mark.parametrize(
    ("below", "code"),
    [
        ("Total,7,70\n", "total_rows"),
        (",Total:,70\n", "total_rows"),
        ("\nGrand total,,70\nAverage,2.3,23.3\n", "total_rows"),
        ("Total,7,70\n\nSource: annual reports\n", "total_rows"),
        ("Source: annual reports, 2024\n", "footer_rows"),
        (",,\nFigures are rounded,,\n,,\n", "footer_rows"),
        ("(3 rows)\n", "footer_rows"),
    ],
)
def test_totals_and_remarks_are_left_out_with_a_note(read, below, code):
    result = read(TABLE + below)
    assert result.columns == {"firm": ["Shell", "Eni", "BP"], "x": [1, 2, 4], "y": [10, 20, 40]}
    assert "line" in result.notes[code].message


@pytest.mark.parametrize("piece_bytes", [64, 2**24])
def test_the_total_of_a_long_table_is_found(read, piece_bytes):
    result = read("firm;x\n" + "Eni;1,5\n" * 1000 + "Summe;1.500\n", piece_bytes=piece_bytes)
    assert result.columns["x"] == [1.5] * 1000


def test_a_firm_called_total_is_kept_with_a_note(read):
    result = read(TABLE + "Total,3,30\n")
    assert result.frame.height == 4
    assert result.notes["possible_totals"].columns == ["firm"]


@pytest.mark.parametrize("row", ["Average,3,30", "Repsol,,", "NA,,"])
def test_an_ordinary_last_row_is_kept(read, row):
    assert read(f"{TABLE}{row}\n").frame.height == 4


@pytest.mark.parametrize("row", ["Repsol", "Repsol,3"])
def test_a_last_row_that_is_cut_short_is_no_remark(refusal, row):
    assert "line 5" in refusal(TABLE + row).detail


def test_a_total_without_a_label_gets_a_note(read):
    result = read("x,y\n1,2\n2,3\n3,5\n4,7\n10,17\n")
    assert result.notes["possible_totals"].columns == ["x", "y"]


LONGER = "firm,x,y\nShell,1,10\nEni,2,20\nBP,4,40\nEsso,8,30\n"


@pytest.mark.parametrize("below", [",15,100\n", ",,100\n", "\n,,100\n"])
def test_sums_with_no_label_are_left_out(read, below):
    result = read(LONGER + below)
    assert result.columns["y"] == [10, 20, 40, 30]
    assert "total_rows" in result.notes


@pytest.mark.parametrize("below", [",15,99\n", "Agip,15,100\n", ",,35\n"])
def test_a_last_row_that_is_not_just_sums_and_a_gap_stays(read, below):
    assert len(read(LONGER + below).columns["y"]) == 5
