import random
from datetime import datetime

import pytest


def csv(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


DAYS = [datetime(2024, 1, 31), datetime(2023, 12, 1), datetime(2024, 2, 29)]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("sold", [20240131, 20231201, 20240229], DAYS),
        ("SoldDate", [45322, 45261, 45351], DAYS),
        ("created_at", [45322.5], [datetime(2024, 1, 31, 12)]),
        ("month", ["01.2021", "10.2020"], [datetime(2021, 1, 1), datetime(2020, 10, 1)]),
        ("sales_order_date", [45322, 45261, 45351], DAYS),
        ("check_in_date", [45322, 45261, 45351], DAYS),
        ("sold", [1706659200000, 1701388800000, 1709164800000], DAYS),
        ("sold_date", [1706702400000], [datetime(2024, 1, 31, 12)]),
        ("ship_to_zip", [10001, 94105], ["10001", "94105"]),
        ("Zip Code", [10001, 94105], ["10001", "94105"]),
        ("home_postcode", [8001, 3000], ["8001", "3000"]),
        ("ref", [2**53 + 1, 7], [str(2**53 + 1), "7"]),
        ("tweet", [10**18 + 1, 10**18 + 2], [str(10**18 + 1), str(10**18 + 2)]),
    ],
)
def test_numbers_that_are_dates_or_codes_are_read_so(read, name, cells, values):
    text = csv(**{name: cells * 20, "y": [1] * 20 * len(cells)})
    result = read(text, piece_bytes=200)
    assert result.columns[name] == values * 20
    assert result.notes.keys() & {"numbers_as_dates", "numbers_as_codes"}
    assert read(text, types={name: "number"}).columns[name] == [float(c) for c in cells] * 20


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [20240131, 20231201, 20241301]),
        ("order_no", [20240101, 20240102, 20240103]),
        ("amount", [20240131, 20231201, 20240229]),
        ("salary", [45322, 45261, 45351]),
        ("sales_to_date", [45322, 45261, 45351]),
        ("salary_at_hire_date", [45322, 45261, 45351]),
        ("Balance on due date", [45322, 45261, 45351]),
        ("days_since_start_date", [12000, 25000, 30000]),
        ("due_date_amount", [20240131, 20231201, 20240229]),
        ("median_income_by_zip", [32000, 45000, 51000]),
        ("homes_in_postcode", [3200, 4500, 5100]),
        ("x", [1.2021, 3.1999, 10.2003]),
        ("zip_population", [10001, 94105, 30000]),
        ("t", [1_700_000_000_000 + 86_400_000 * k for k in range(3)]),
        ("x", [1_700_000_000_000_000 + k for k in range(3)]),
        ("x", [10**23, 2 * 10**23, 3 * 10**23]),
    ],
)
def test_numbers_that_only_resemble_them_stay(read, name, cells):
    assert read(csv(**{name: cells, "y": [1, 2, 3]})).columns[name] == list(map(float, cells))


def test_day_counts_under_another_name_get_a_note(read):
    assert read(csv(shipped=[45322, 45261] * 5)).notes["possible_dates"].columns == ["shipped"]


def test_long_ids_are_exact_in_json(read):
    ids = [10**24 + 1, 10**24 + 2, 10**400 + 1]
    assert read(f'{{"id": {ids[:2]}}}').columns["id"] == list(map(str, ids[:2]))
    assert read(f'{{"id": {ids}}}', types={"id": "category"}).columns["id"] == list(map(str, ids))


@pytest.mark.parametrize(
    ("others", "sentinels"),
    [
        ([20_000, 54_000, 180_000], [-999]),
        ([-12.5, 3, 31], [-999.0]),
        ([18, 45, 90], [9999]),
        ([1, 3, 5], [98, 99]),
        ([0.5, 11, 7], [-99.9, 999]),
    ],
)
@pytest.mark.parametrize("piece_bytes", [60, 2**24])
def test_a_repeated_far_value_is_a_blank(column, others, sentinels, piece_bytes):
    cells = others * 30 + sentinels * 2
    result = column(*cells, piece_bytes=piece_bytes)
    assert result.columns["x"] == others * 30 + [None] * 2 * len(sentinels)
    assert "`types`" in result.notes["sentinels"].message
    assert column(*cells, types={"x": "number"}).columns["x"] == cells


@pytest.mark.parametrize(
    "cells",
    [
        [-1, 1] * 3,
        [900, 999, 999, 1100],
        [120, 640, 870, 999, 999],
        [0] * 9 + [5000, 5100],
        [0, 0, 999, 999],
        [9, 19, 29, 99, 99],
        [5, 10, 15, 20, 99, 99],
        [10, 20, 99, 99],
        [-9, -9, 0, 3, 12, 25],
        [1, 2, 3, -999],
        [1, 2, 3, -200, -200],
    ],
)
def test_an_ordinary_extreme_stays(column, cells):
    assert column(*cells).columns["x"] == cells


def test_a_value_that_columns_share_is_a_blank_in_all(read):
    gone = [-200] * 2
    columns = {"co": [0.5, 9], "heat": [-2, 40], "nox": [2, 1479], "gain": [-900, 500]}
    result = read(csv(**{name: cells + gone for name, cells in columns.items()})).columns
    assert result.pop("gain") == [-900, 500, *gone]
    assert all(cells[2:] == [None, None] for cells in result.values())


@pytest.mark.parametrize(
    "levels",
    [
        *([-100, 0, 100], [-40, -30, -20, -10, 0, 10], [0, 10, 100, 1000]),
        *([-10, 0, 10, 20], [-200, 0, 200, 400], [-100, 4, 10, 30]),
    ],
)
def test_the_levels_of_a_designed_experiment_stay(read, levels):
    assert read(csv(a=levels * 3, b=levels * 3)).columns["a"] == levels * 3


def test_one_columns_sentinel_may_be_anothers_value(read):
    kept = {"age": [99, 70, 75, 82], "price": [999, 100, 250, 500]}
    result = read({"answer": [99, 99, 1, 5], "size": [999, 999, 1, 5], **kept}).columns
    assert result == {"answer": [None, None, 1, 5], "size": [None, None, 1, 5], **kept}


def test_random_whole_numbers_hold_no_sentinels(read):
    chance = random.Random(0)
    draws = [
        lambda: chance.randint(0, 99),
        lambda: chance.randint(-100, 100),
        lambda: min(int(chance.lognormvariate(5, 1.5)), 999),
        lambda: 10 * round(chance.gauss(0, 3)),
    ]
    columns = {f"c{n}": [draws[n % 4]() for _ in range(40)] for n in range(200)}
    assert read(columns).columns == columns
