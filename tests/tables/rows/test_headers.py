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


def test_a_repeated_name_is_numbered_and_refused_only_where_it_is_ambiguous(read, refusal):
    text = "x, x ,y\n1,2,3\n"
    assert read(text).columns == {"x": [1], "x_2": [2], "y": [3]}
    assert read(text, types={"x_1": "category"}).columns == {"x": ["1"], "x_2": [2], "y": [3]}
    problem = refusal(text, types={"x": "category"})
    assert problem.code == "duplicate_column" and "'x_1'" in problem.detail


def test_types_must_name_real_columns_but_in_any_case(read, refusal):
    problem = refusal(TABLE, types={"cty": "category"})
    assert problem.code == "unknown_column" and "'city'" in problem.detail
    assert read(TABLE, types={" X": "category"}).columns["x"] == ["1", "3"]
    assert refusal("ab,AB\n1,2\n", types={"Ab": "category"}).code == "unknown_column"


@pytest.mark.parametrize("format", ["csv", "json", "parquet", "ipc"])
def test_names_are_never_patterns(read, saved, score, format):
    source = read({"^a.*$": [" p"], "*": ["$1"], 'a"b': ["2024-01-31"], "a\0": ["q"], "ab": [1]})
    content = saved(source.frame, format)
    assert read(content).columns == source.columns
    assert source.columns["^a.*$"] == ["p"] and source.columns["*"] == [1]
    typed = score(content, {"^a.*$": "category", "*": "number"})[1]
    assert typed.to_dict(as_series=False) == {"^a.*$": ["p"], "*": [1]}


@pytest.mark.parametrize(
    ("below", "code"),
    [
        ("Floor area,Nearest town,What was paid\n", "description_rows"),
        (
            'How big?,Where?,Price?\n"{""ImportId"":""1""}",b,"{""ImportId"":""3""}"\n',
            "description_rows",
        ),
        (",Response,Open-Ended Response\n", "description_rows"),
        ("---,:---,---:\n", "ruler_row"),
    ],
)
def test_rows_that_explain_the_header_are_left_out(read, score, below, code):
    text = TABLE.replace("y\n", f"y\n{below}", 1)
    result = read(text)
    assert result.columns == COLUMNS and "line" in result.notes[code].message
    assert score(text, {"x": "number"})[1].rows() == [(1,), (3,)]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace("y\n", "y\ntbd,Linz,tbd\n", 1),
        TABLE.replace("y\n", "y\nsoon,Bern,on request\n", 1),
        TABLE.replace("y\n", "y\nabsent,Linz,late\n", 1),
        TABLE.replace("y\n", "y\nnot measured,New York,no data\n", 1),
        "city,y\nLinz,on request\nBern,2\nGraz,4\n",
    ],
)
def test_a_first_row_with_bad_cells_is_data(read, text):
    result = read(text)
    assert result.frame.height == 3 and "line 2" in result.profiles["y"].problem


@pytest.mark.parametrize("piece_bytes", [100, 2**24])
def test_the_headers_of_joined_files_are_left_out(read, piece_bytes):
    result = read((TABLE + "\ufeff" + TABLE) * 30, piece_bytes=piece_bytes)
    assert result.columns == {name: cells * 60 for name, cells in COLUMNS.items()}
    assert "lines 4, 7" in result.notes["repeated_header"].message


def test_a_cell_that_equals_its_name_is_data(read):
    assert read("a,b\nc,b\na,d\n").frame.height == 2


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("city,Size,,price\n,area,beds,\n", ["city", "area", "beds", "price"]),
        (
            "city,Buy,,Let,\n,low,high,low,high\n",
            ["city", "Buy low", "Buy high", "Let low", "Let high"],
        ),
        ("Place,Size,Size\ncity,area,beds\n", ["city", "area", "beds"]),
    ],
)
def test_a_header_may_be_in_two_rows(read, header, names):
    result = read(header + ("Bern" + ",1" * (len(names) - 1) + "\n") * 3)
    assert (result.frame.columns, result.frame.height) == (names, 3)


@pytest.mark.parametrize(
    "title", ["Period:;01.01.2024;31.12.2024\n", "Sales\nFrom;01.01.2024;\nBy:;Anna;Bern\n"]
)
def test_a_title_that_looks_like_a_row_is_left_out(read, title):
    assert read(title + TABLE.replace(",", ";")).columns == COLUMNS


@pytest.mark.parametrize("title", ["Report,Sales", "Sales by town,2024", "House prices,Spring"])
def test_two_cells_above_two_columns_are_a_title(read, title):
    assert read(f"{title}\nx,y\n1,2\n3,4\n").columns == {"x": [1, 3], "y": [2, 4]}


def test_descriptions_below_two_names_are_no_header(read):
    assert read("Period,Sales\nThe month,What was sold\n1,2\n").frame.columns == ["Period", "Sales"]


def test_header_row_passes_any_title(read, refusal, workbook):
    titles = '1;2;3;"\n' * 120
    assert read(titles + TABLE, header_row=121).columns == COLUMNS
    assert read(workbook(a=[[1, 2], [3, 4], ["x", "y"], [5, 6]]), header_row=3).frame.rows() == [
        (5, 6)
    ]
    assert refusal(TABLE, header_row=9).code == "no_rows"


@pytest.mark.parametrize(
    "text",
    [
        '"x" "city" "y"\n"7" 1 "Bern" 2\n"3" 3 "Graz" 4\n',
        '"x","city","y"\n"7",1,"Bern",2\n"3",3,"Graz",4\n',
        "x\tcity\ty\n7\t1\tBern\t2\n3\t3\tGraz\t4\n",
    ],
)
def test_a_header_one_cell_short_stands_over_row_names(read, text):
    assert read(text).columns == {"column_1": ["7", "3"], **COLUMNS}


@pytest.mark.parametrize(
    "text",
    [
        " x | city | y \n---+------+---\n 1 | Bern | 2\n 3 | Graz | 4\n(2 rows)\n\n",
        "+---+\n| x | city | y |\n+---+\n| 1 | Bern | 2 |\n| 3 | Graz | 4 |\n+---+\n",
    ],
)
def test_a_database_shells_output_is_a_table(read, text):
    assert read(text).columns == COLUMNS
