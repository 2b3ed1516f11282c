import csv
import json
from datetime import datetime

import pytest

from tests.harness.server import ok

SAME_AS_CLEAN = {
    "clean.csv": None,
    "bom.csv": None,
    "utf16.csv": None,
    "padded.csv": None,
    "cp1252.csv": "encoding",
    "german-excel.csv": "title_rows",
    "bare-title.csv": "title_rows",
    "title.xlsx": "title_rows",
    "totals-labelled.csv": "total_rows",
    "totals-in-text-col.csv": "total_rows",
    "footer-note.csv": "footer_rows",
    "average-row.csv": "total_rows",
    "level-case.csv": "spellings_joined",
    "units.csv": "units",
    "compact-dates.csv": "numbers_as_dates",
    "compact-moments.csv": None,
    "day-counts.csv": "numbers_as_dates",
    "described.csv": "description_rows",
    "repeated-header.csv": "repeated_header",
    "psql.txt": "ruler_row",
    "pandas-default.json": None,
    "pandas-split.json": None,
    "zipped.zip": None,
    "two-row-header.xlsx": "title_rows",
}


@pytest.fixture
def content(reference_data):
    return lambda name: (reference_data / name).read_bytes()


@pytest.fixture
def clean(content):
    rows = list(csv.DictReader(content("saved/clean.csv").decode().splitlines()))
    parsers = {"city": str, "sold_date": datetime.fromisoformat}
    return {name: [parsers.get(name, float)(row[name]) for row in rows] for name in rows[0]}


@pytest.mark.parametrize(("name", "note"), SAME_AS_CLEAN.items())
def test_saved_files_give_the_clean_table(read, content, clean, name, note):
    result = read(content(f"saved/{name}"))
    assert result.columns == clean
    assert note in result.notes if note else not result.notes


def test_a_question_mark_is_a_blank(read, content, clean):
    assert read(content("saved/na-qmark.csv")).columns["area"] == [None, *clean["area"][1:]]


def test_a_sentinel_is_a_blank(read, content, clean):
    areas = [None if row in (2, 9, 15) else area for row, area in enumerate(clean["area"])]
    assert read(content("saved/sentinel.csv")).columns == clean | {"area": areas}


def test_the_accounting_format_has_zeros(read, content, clean):
    columns = read(content("saved/accounting.csv")).columns
    fees = columns.pop("fees")
    assert columns == clean and fees[::3] == [0] * 8 and None not in fees


@pytest.mark.parametrize(
    "name",
    [
        *("subtotals.csv", "header-case.csv", "row-names.txt", "repeated-unused-name.csv"),
        *("level-case.csv", "units.csv", "day-counts.csv", "pandas-default.json", "zipped.zip"),
    ],
)
def test_saved_files_give_the_clean_model_and_its_predictions(api, content, name):
    model = api.train_file(content(f"saved/{name}"), target="price")
    assert len(model["coefficients"]) == 8
    assert model["metrics"]["rmse"] == pytest.approx(8721.80, abs=0.01)
    clean = api.train_file(content("saved/clean.csv"), target="price")
    for trained, scored in ((model, "clean.csv"), (model, name), (clean, name)):
        path = f"/models/{trained['id']}/evaluate"
        found = ok(api.http.post(path, files={"file": content(f"saved/{scored}")}))
        assert (found["rows"], found["rmse"]) == (24, pytest.approx(8721.80, abs=0.01))


def test_a_headerless_file_keeps_every_row(read, content, clean):
    names = ["area", "bedrooms", "bathrooms", "price"]
    expected = {f"column_{number}": clean[name] for number, name in enumerate(names, start=1)}
    assert read(content("saved/headerless.csv")).columns == expected


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("short-row", "line 10"),
        ("long-row", "line 10"),
        ("long-last-row", "line 25"),
    ],
)
def test_broken_files_are_refused(refusal, content, name, named):
    problem = refusal(content(f"saved/{name}.csv"))
    assert problem.status == 422 and named in problem.detail


def test_ambiguous_dates_are_not_guessed(read, content):
    problem = read(content("saved/ambiguous-us-dates.csv")).profiles["sold_date"].problem
    assert "'sold_date'" in problem and "date_format" in problem


@pytest.mark.parametrize(
    ("name", "rows", "types", "blanks"),
    [
        ("Advertising.csv", 200, "nnnnn", {}),
        ("Auto.csv", 397, "nnnnnnnnc", {"horsepower": 5}),
        ("insurance.csv", 1338, "ncnnccn", {}),
        ("ex1data2.txt", 47, "nnn", {}),
        ("winequality-red.csv", 1599, "n" * 12, {}),
        ("housing.csv", 20640, "n" * 9 + "c", {"total_bedrooms": 207}),
        ("penguins_raw.csv", 344, "cnccccccdnnnncnnc", {"Body Mass (g)": 2}),
    ],
)
def test_real_tables_are_read_whole(read, content, name, rows, types, blanks):
    result = read(content(f"real/{name}"))
    assert result.frame.height == rows
    assert "".join(column.type[0] for column in result.table.profiles) == types
    assert not any(column.problem for column in result.table.profiles)
    assert {name: result.profiles[name].missing for name in blanks} == blanks


def test_csv_spectrum_gives_its_cells(read, reference_data):
    paths = sorted((reference_data / "csv-spectrum" / "csvs").glob("*.csv"))
    assert paths
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())
        frame = read(path.read_bytes(), types=dict.fromkeys(expected[0], "category")).frame
        assert frame.fill_null("").to_dicts() == expected, path.name
