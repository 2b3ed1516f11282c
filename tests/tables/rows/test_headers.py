import pytest

TABLE = "x,city,y\n1,Bern,2\n3,Graz,4\n"
COLUMNS = {"x": [1, 3], "city": ["Bern", "Graz"], "y": [2, 4]}


@pytest.mark.parametrize(
    "above",
    [
        "Sales 2024\n",
        "Sales 2024,,\n,,\n",
        "Sales, by city\n\n",
        "Exported,2024-01-31,\nBy,Anna,\n\n",
        "# made by a script, v2, with care, on a Monday\n",
        "Input,,Output\n",
    ],
)
def test_titles_are_left_out_with_a_note(read, above):
    result = read(above + TABLE)
    assert result.columns == COLUMNS
    assert "line" in result.notes["title_rows"].message


def test_export_details_above_two_columns_are_left_out(read):
    assert read("By,Anna\nOn,2024-01-31\n\nx,y\n1,2\n3,4\n").columns == {"x": [1, 3], "y": [2, 4]}


def test_a_row_of_units_is_left_out_with_a_note(read):
    result = read(TABLE.replace("y\n", "y\nm²,,EUR\n", 1))
    assert result.columns == COLUMNS
    assert "line 2" in result.notes["unit_row"].message


@pytest.mark.parametrize("first", ["1,Bern,2", "NA,Bern,2", "2024-01-31,Bern,2.5", "0,1,2"])
def test_a_first_row_of_data_is_kept(read, first):
    result = read(f"{first}\n{first.replace('NA', '5')}\n")
    assert result.frame.columns == ["column_1", "column_2", "column_3"]
    assert result.frame.height == 2 and "no_header" in result.notes
    assert not any(column.unnamed for column in result.table.profiles)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("city,region\nBern,west\n", ["city", "region"]),
        ("city,,region\nBern,a,west\n", ["city", "column_2", "region"]),
        ("country,2019,2020\nPeru,5.5,6\n", ["country", "2019", "2020"]),
        ("y,1,2\n5,6,7\n", ["y", "1", "2"]),
        ("0,1,2\n0.5,0.25,3\n", ["0", "1", "2"]),
        ("1st,2nd\n5,6\n", ["1st", "2nd"]),
    ],
)
def test_unusual_headers_are_still_headers(read, text, names):
    assert read(text).frame.columns == names


def test_the_header_override_is_followed(read):
    assert read("1,2\n3,4\n", header=True).columns == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\n", header=False).columns["column_1"] == ["a", "c"]


@pytest.mark.parametrize(
    "text", ["x,y\n1,5,4\n2,5,6\n", "x,y,z\n1,5\n2,5\n", "a,b\nc,d,e\nf,g,h\n"]
)
def test_a_header_of_the_wrong_width_is_not_taken_for_a_title(refusal, text):
    assert "line 2" in refusal(text).detail


@pytest.mark.parametrize("cell", ["", "Unnamed: 0"])
def test_a_row_index_is_marked(read, cell):
    index, x = read(f"{cell},x\n0,1\n1,2\n2,3\n").table.profiles
    assert (index.name, index.unnamed, index.is_sequence) == ("column_1", True, True)
    assert not x.unnamed


def test_a_made_up_name_avoids_the_real_ones(read):
    assert read(",column_1\n1,2\n").frame.columns == ["column_1_2", "column_1"]


def test_a_repeated_name_is_refused(refusal):
    problem = refusal("x, x ,y\n1,2,3\n")
    assert problem.code == "duplicate_column" and "'x'" in problem.detail


def test_types_must_name_real_columns(refusal):
    problem = refusal(TABLE, types={"City": "category"})
    assert problem.code == "unknown_column" and "'city'" in problem.detail


@pytest.mark.parametrize("format", ["csv", "json", "parquet", "ipc"])
def test_names_are_never_patterns(read, saved, score, format):
    source = read({"^a.*$": [" p"], "*": ["$1"], 'a"b': ["2024-01-31"], "a\0": ["q"], "ab": [1]})
    content = saved(source.frame, format)
    assert read(content).columns == source.columns
    assert source.columns["^a.*$"] == ["p"] and source.columns["*"] == [1]
    typed = score(content, {"^a.*$": "category", "*": "number"})[1]
    assert typed.to_dict(as_series=False) == {"^a.*$": ["p"], "*": [1]}
