import random

import polars as pl
import pytest

EAST, WEST = (
    [("East", 1.5, 10), ("East", 2.25, 21)],
    [("West", 4, 40), ("West", 8, 32), ("West", 1, 7)],
)
DATA = EAST + WEST


def table(rows):
    return pl.DataFrame(rows, {"region": pl.String, "x": pl.Float64, "y": pl.Int64}, orient="row")


@pytest.mark.parametrize(
    "rows",
    [
        [
            *EAST,
            ("East Total", 3.75, 31),
            *WEST,
            ("West Total", 13, 79),
            ("Grand Total", 16.75, 110),
        ],
        [("Total", 16.75, 110), *DATA],
        [("Total East", 3.75, 31), *EAST, ("Total West", 13, 79), *WEST],
        [*EAST, ("Subtotal", 1.88, 31), *WEST, ("Subtotal", 4.33, 79)],
        [*EAST, ("Summe", None, 31), *WEST, ("Summe", None, 79), ("Summe", None, 220)],
        [*DATA, ("Average", 3.35, 22), ("Median", 2.25, 21)],
    ],
)
@pytest.mark.parametrize("format", ["csv", "json", "xlsx"])
def test_totals_are_left_out_wherever_they_stand(read, score, saved, workbook, rows, format):
    content = (
        workbook(a=[["region", "x", "y"], *rows])
        if format == "xlsx"
        else saved(table(rows), format)
    )
    result = read(content, piece_bytes=100)
    assert result.frame.rows() == DATA and "total_rows" in result.notes
    assert read(content, keep_totals=True).frame.height == len(rows)
    assert score(content, {"x": "number", "y": "number"})[1].height == len(DATA)


def test_a_label_among_numbers_leaves_them_numbers(read):
    text = "year,y\n2023,1\n2023,5\n2023 Total,6\n2024,2\n2024,7\n2024 Total,9\n2025,4\n"
    assert read(text).columns == {"year": [2023, 2023, 2024, 2024, 2025], "y": [1, 5, 2, 7, 4]}


def test_a_firm_called_total_stays_and_counts_in_the_grand_total(read, saved):
    rows = [*EAST, ("Total", 5, 50), *WEST]
    assert read(saved(table([*rows, ("Grand Total", 21.75, 160)]), "json")).frame.rows() == rows


@pytest.mark.parametrize("label", ["Total", "Average", "All"])
@pytest.mark.parametrize("others", [2, 50])
def test_a_level_that_adds_up_by_chance_stays(read, label, others):
    chance, levels = random.Random(0), [label, *(f"firm {n}x" for n in range(others))]
    rows = "".join(f"{chance.choice(levels)},{chance.randint(1, 9)}\n" for _ in range(2000))
    assert read("firm,y\n" + rows).frame.height == 2000


def test_subtotals_are_found_across_pieces(read):
    chance, lines = random.Random(0), ["group,y"]
    for group in range(30):
        values = [chance.randint(1, 10**4) for _ in range(chance.randint(1, 300))]
        lines += [*(f"g{group},{value}" for value in values), f"g{group} Total,{sum(values)}"]
    assert read("\n".join(lines), piece_bytes=12_000).frame.height == len(lines) - 31
