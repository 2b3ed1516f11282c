from datetime import datetime, timedelta

import pytest

DAY = datetime(2024, 1, 31)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/01/31", "2024-1-31", "31/01/2024", "1/31/2024", "31.01.2024"),
        *("31-01-2024", "1/31/24", "31 Jan 2024", "31-Jan-24", "January 31, 2024", " 2024-01-31 "),
    ],
)
def test_dates_are_read_as_people_write_them(column, cell):
    assert column(cell, "NA").columns["x"] == [DAY, None]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-01-31 14:30:05", (14, 30, 5)),
        ("2024-01-31T14:30:05.25Z", (14, 30, 5, 250_000)),
        ("2024-01-31T14:30", (14, 30)),
        ("2024-01-31T14:30:00+02:00", (12, 30)),
        ("2024-01-30 23:30:00-0130", (1, 0)),
        ("1/31/2024 2:30 PM", (14, 30)),
        ("1/31/2024 12:05:00 AM", (0, 5)),
        ("31.01.2024 14:30", (14, 30)),
    ],
)
def test_times_are_kept_and_zones_become_utc(column, cell, moment):
    assert column(cell).columns["x"] == [datetime(2024, 1, 31, *moment)]


def test_one_day_past_the_twelfth_settles_the_order_of_all(column):
    cells = ["01/02/2024"] * 300
    assert column(*cells, "13/02/2024", piece_bytes=500).frame["x"][0] == datetime(2024, 2, 1)
    assert column(*cells, "02/13/2024", piece_bytes=500).frame["x"][0] == datetime(2024, 1, 2)


def test_an_order_that_nothing_shows_is_not_guessed(column):
    x = column("02/02/2024", "01/03/2024").profiles["x"]
    assert x.type == "date"
    assert "'01/03/2024' in line 3" in x.problem and "`date_format`" in x.problem


def test_another_column_can_show_the_order(read):
    result = read("a,b\n01/03/2024,31/01/2024\n")
    assert result.columns["a"] == [datetime(2024, 3, 1)]
    assert result.notes["presumed_date_order"].columns == ["a"]


@pytest.mark.parametrize(
    ("cell", "date_format", "date"),
    [
        ("01/03/2024", "%m/%d/%Y", datetime(2024, 1, 3)),
        ("01/03/2024 08:15", "%d/%m/%Y", datetime(2024, 3, 1, 8, 15)),
        ("2024-03-01", "%d/%m/%Y", datetime(2024, 3, 1)),
        ("2024-03-01", "%Y-%d-%m", datetime(2024, 1, 3)),
        ("day 60 of 2024", "day %j of %Y", datetime(2024, 2, 29)),
        ("1.3.24 10:00 +0100", "%d.%m.%y %H:%M %z", datetime(2024, 3, 1, 9)),
    ],
)
def test_the_date_format_override_is_followed(column, cell, date_format, date):
    assert column(cell, date_format=date_format).columns["x"] == [date]


@pytest.mark.parametrize("cell", ["2024-02-30", "soon", "2024-01-31 25:00", "1/31/2024"])
def test_a_cell_that_is_no_date_is_named(column, cell):
    problem = column("31/01/2024", "30/01/2024", cell).profiles["x"].problem
    assert f"'{cell}' in line 4" in problem


def test_digits_are_a_date_on_request(column, read):
    assert column("20240131").columns["x"] == [20240131]
    assert column("20240131", types={"x": "date"}).columns["x"] == [DAY]
    assert read({"x": [20240131]}, types={"x": "date"}).columns["x"] == [DAY]


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        *((cell, datetime(2021, 7, 1)) for cell in ("Jul-21", "JUL-2021", "07.2021", "2021/07")),
        *((cell, datetime(2021, 7, 1)) for cell in ("2021-Q3", "2021Q3", "Q3 2021")),
        ("20240131T081500", datetime(2024, 1, 31, 8, 15)),
    ],
)
def test_months_quarters_and_compact_moments_are_dates(column, cell, date):
    assert column(cell, "NA").columns["x"] == [date, None]


@pytest.mark.parametrize("days", [14, 90, 365])
def test_days_without_a_year_are_not_taken_for_months(column, days):
    cells = [f"{datetime(2023, 1, 1) + timedelta(day):%b-%d}" for day in range(days)]
    assert "the day or the year" in column(*cells, piece_bytes=200).profiles["x"].problem
    assert column(*cells, date_format="%b-%y").columns["x"][1] == datetime(2002, 1, 1)


@pytest.mark.parametrize(
    ("years", "step"), [((2021, 2022), 1), ((2005, 2025), 1), ((2010, 2025), 3), ((1995, 2031), 1)]
)
def test_months_of_many_years_are_months(column, years, step):
    months = [datetime(year, month, 1) for year in range(*years) for month in range(1, 13, step)]
    assert column(*(f"{month:%b-%y}" for month in months), piece_bytes=200).columns["x"] == months


def test_versions_and_scores_are_not_dates(column):
    assert column("1.2.3", "2.10.1", "1-2-3", "3-1").profiles["x"].type == "category"


def test_two_digit_years_run_from_1950_and_a_doubtful_century_is_noted(column):
    result = column("31/01/50", "29/02/68", "31/01/49")
    assert [day.year for day in result.columns["x"]] == [1950, 1968, 2049]
    assert "possible_century" in result.notes


def test_a_month_and_a_year_are_the_first_of_the_month(column):
    assert column("01/2021", "12/2021").columns["x"] == [
        datetime(2021, 1, 1),
        datetime(2021, 12, 1),
    ]
