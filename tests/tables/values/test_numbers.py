import pytest


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "+3", ".5", "1e3", "1.5E-2"], [1, -2.5, 3, 0.5, 1000, 0.015]),
        ([" 1.5 ", "\u00a02"], [1.5, 2]),
        (["1,234.5", "1,234,567", "1,234"], [1234.5, 1234567, 1234]),
        (["1.234,5", "1.234.567", "1.234"], [1234.5, 1234567, 1234]),
        (["1,5", "-2,25", "3"], [1.5, -2.25, 3]),
        (["1 234,5", "2\u00a0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$5", "-$1,200.50", "$-3", "($4)", "$ (7)"], [5, -1200.5, -3, -4, -7]),
        (["1,5 €", "410.238 €"], [1.5, 410238]),
        (["USD 12", "13 USD"], [12, 13]),
        (["5%", "7 %", "-12.5%"], [0.05, 0.07, -0.125]),
        (["(12)", "13-", "−14"], [-12, -13, -14]),
        (["1 234,567"], [1234.567]),
        (["1,234e2"], [123.4]),
        (["0.123", "1.234"], [0.123, 1.234]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["0", "00.5", "07"], [0, 0.5, 7]),
    ],
)
def test_numbers_are_read_as_people_write_them(column, cells, values):
    assert column(*cells).columns["x"] == values


@pytest.mark.parametrize(
    "blank", ["", " ", "NA", "n/a", "NaN", "null", "?", "-", "#DIV/0!", "#SPILL!"]
)
def test_the_usual_blanks_are_missing_among_numbers(column, blank):
    result = column("1", blank, "2.5")
    assert result.columns["x"] == [1, None, 2.5]
    assert result.profiles["x"].missing == 1


def test_a_sentinel_is_a_blank_however_it_is_spelt(column, read):
    assert column("1", "-999", "-999.0", missing_values=["-999"]).columns["x"] == [1, None, None]
    assert read({"x": [1, -999.0]}, missing_values=["-999"]).columns["x"] == [1, None]


@pytest.mark.parametrize("cell", ["12 approx", "inf", "1e999", "1,2,3", "--5", "(-5)", "1.2.3"])
def test_one_cell_that_is_no_number_spoils_only_its_column(column, cell):
    result = column("1.5", "2", cell, "4")
    x = result.profiles["x"]
    assert x.type == "number"
    assert all(part in x.problem for part in ("'x'", "line 4", f"'{cell}'", "`types`"))
    assert result.columns == {"n": [1] * 4, "x": ["1.5", "2", cell, "4"]}


def test_each_way_out_of_a_bad_cell_works(column):
    cells = ("1", "2", "12 approx")
    assert column(*cells, missing_values=["12 approx"]).columns["x"] == [1, 2, None]
    assert column(*cells, types={"x": "category"}).profiles["x"].distinct == 3


def test_both_decimal_marks_in_one_column_are_a_problem(column):
    assert "'3,5' in line 4" in column("1.5", "2.5", "3,5").profiles["x"].problem


def test_two_currencies_in_one_column_are_a_problem(column):
    assert "'$', '€'" in column("$1.5", "€2.5").profiles["x"].problem


@pytest.mark.parametrize("text", ["x;y\n1.234;1\n5.678;2\n", "x\ty\n1,234\t1\n5,678\t2\n"])
def test_a_mark_that_nothing_explains_is_not_guessed(read, text):
    problem = read(text).profiles["x"].problem
    assert "ambiguous" in problem and "line 2" in problem and "`decimal`" in problem


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_override_settles_it(read, decimal, value):
    assert read("x;y\n1.234;1\n", decimal=decimal).columns["x"] == [value]


def test_another_column_can_show_the_decimal_mark(read):
    german = read("x;y\n1.234;1,5\n")
    assert german.columns["x"] == [1234]
    assert german.notes["presumed_decimal"].columns == ["x"]
    assert read("x;y\n1.234;1.5\n").columns["x"] == [1.234]


def test_quoted_commas_in_a_comma_separated_file_group_thousands_with_a_note(read):
    result = read('x,y\n"1,234",1\n950,2\n')
    assert result.columns["x"] == [1234, 950]
    assert "`decimal`" in result.notes["presumed_decimal"].message


def test_a_real_number_is_never_taken_for_grouped_thousands(read):
    assert read({"x": [1.234, "1,5", "2.000"]}).columns["x"] == [1.234, 1.5, 2000]


def test_leading_zeros_make_a_category(column):
    result = column("02134", "10001", "94105")
    assert result.columns["x"] == ["02134", "10001", "94105"]
    assert result.notes["leading_zeros"].columns == ["x"]
    assert column("02134", types={"x": "number"}).columns["x"] == [2134]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12 kg", "15kg", "9.5 KG", "3", "NA"], [12, 15, 9.5, 3, None]),
        (["367,4 m²", "1.200 m2"], [367.4, 1200]),
        (["1 bed", "3 beds"], [1, 3]),
        (["1 Night", "3 Nights"], [1, 3]),
        (["2 Bed", "3 Bed"], [2, 3]),
        (["12 Kg", "3 Kg"], [12, 3]),
        (["12 MB", "3 mb"], [12, 3]),
        (["1:10", "1:45"], [4200, 6300]),
        (["-4 °C", "21°C"], [-4, 21]),
        (["14:30", "0:05", "2:30 PM"], [52_200, 300, 52_200]),
        (["1:00:30", "1 day, 2:00:00"], [3630, 93_600]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
    ],
)
def test_measures_times_and_wide_digits_are_numbers(column, cells, values):
    assert column(*cells * 20, piece_bytes=100).columns["x"] == values * 20


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["3G", "4G", "5G"],
        ["12 Elm", "7 Oak"],
        ["Studio", "1 bed", "2 beds"],
        ["5k", "12k", "900"],
        ["2 million", "3 million", "950000"],
        ["3:1", "2:0"],
        ["12 Main", "14 Main"],
        ["1:10", "1:20", "1:40"],
    ],
)
def test_other_numbers_with_text_are_a_category(column, cells):
    assert column(*cells).columns["x"] == cells


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["12 kg", "15 kg", "20 lb"], "'kg', 'lb'"),
        (["59:30", "1:02:15"], "'h:mm', 'h:mm:ss'"),
        (["12 kg"] * 20 + ["heavy"], "'heavy' in line 22"),
        (["12 MB", "14 MB", "3 Mb"], "'mb', 'Mb'"),
        (["12 mg", "14 mg", "3 Mg"], "'mg', 'Mg'"),
        (["10%", "20%", "15"], "percentages"),
        (["10:30", "11:00", "0.45"], "holds times"),
        (["10:30", "11:00", "0", "45"], "'45' in line 5 is a plain number"),
        (["5 kg", "6 kg", "$7"], "'$', 'kg'"),
        (["1", "2", "3 kg"], "'3 kg' in line 4"),
    ],
)
def test_units_that_clash_are_a_problem(column, cells, named):
    assert named in column(*cells).profiles["x"].problem


@pytest.mark.parametrize(
    ("amount", "dash", "value"),
    [
        (" 1,250.50 ", " -   ", 0),
        (" $ 1,250.50 ", " $ -   ", 0),
        (" 1.250,50 € ", " -   € ", 0),
        ("1250.5", "-", None),
        (" 1250.5 ", " - ", None),
    ],
)
def test_a_dash_is_zero_only_in_the_accounting_format(column, amount, dash, value):
    cells = [amount] * 100 + [dash]
    assert column(*cells, piece_bytes=300).columns["x"] == [1250.5] * 100 + [value]


@pytest.mark.parametrize(("cell", "value"), [("10%", 0.1), ("0:10", 600)])
@pytest.mark.parametrize("zero", ["0", "0.0", " 0 "])
def test_a_plain_zero_or_a_listed_blank_suits_any_scale(column, read, cell, value, zero):
    assert column(cell, cell, zero).columns["x"] == [value, value, 0]
    cells = {"x": [cell, cell, cell, 0, -1]}
    assert read(cells, missing_values=["-1"]).columns["x"] == [value] * 3 + [0, None]


@pytest.mark.parametrize(("early", "late"), [("1.5%", "2.5"), ("2.5", "1.5%")])
def test_a_late_piece_shows_that_only_some_are_percentages(column, early, late):
    assert "percentages" in column(*[early] * 200, late, piece_bytes=100).profiles["x"].problem
    assert column(*["1.5%"] * 200, "NA", piece_bytes=100).columns["x"] == [0.015] * 200 + [None]


def test_a_dash_that_psql_padded_is_a_blank(read):
    text = " a |  b  | y \n---+-----+---\n 1 | -   | 3\n 2 | 4.5 | 4\n(2 rows)\n"
    assert read(text).columns["b"] == [None, 4.5]


def test_the_accounting_dash_can_be_listed_as_a_blank(column):
    assert column(" 1,250.50 ", " -   ", missing_values=["-"]).columns["x"] == [1250.5, None]


@pytest.mark.parametrize(
    ("late", "value"), [("2.5", 2.5), ("?", None), ('"7"', 7), ("1 000", 1000)]
)
def test_a_million_whole_numbers_do_not_settle_the_last(read, late, value):
    x = read("x,y\n" + "1,2\n" * 1_000_000 + f"{late},2\n").frame["x"]
    assert (len(x), x[0], x[-1]) == (1_000_001, 1, value)


@pytest.mark.parametrize(
    ("early", "late", "first", "last"),
    [
        ("10001", "02134", "10001", "02134"),
        ("1,5", "1.234", 1.5, 1234),
        ("1.234", "0,5", 1234, 0.5),
        ("1,5", "NA", 1.5, None),
        ("0.5", "nan", 0.5, None),
        ("0.5", "inf", "0.5", "inf"),
        ("0.50", "0,5", "0.50", "0,5"),
        ("", "west", None, "west"),
    ],
)
def test_a_late_piece_corrects_the_early_ones(read, early, late, first, last):
    result = read("x;y\n" + f"{early};1\n" * 500 + f"{late};1\n", piece_bytes=300)
    assert len(result.table.piece_rows) > 3
    assert result.columns["x"] == [first] * 500 + [last]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("cells", [("850 €", "1.240 €"), ("$850", '"$1,240"')])
def test_beside_a_whole_amount_of_money_a_mark_groups_thousands(read, separator, cells):
    result = read(f"n{separator}x\n" + "".join(f"1{separator}{cell}\n" for cell in cells))
    assert result.columns["x"] == [850, 1240]


def test_a_price_with_three_decimals_throughout_is_noted(column):
    result = column("1.459 €", "1.519 €")
    assert (result.columns["x"], list(result.notes)) == ([1.459, 1.519], ["presumed_decimal"])
