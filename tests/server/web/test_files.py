"""Sending files from the page, and reading them again."""

import csv
import io

import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.harness.server import refused
from tests.server.web.browsing import (
    button,
    choose_file,
    chosen,
    drop,
    labelled,
    open_table,
    use_of,
    visit,
)

SMALL = "x,y\n1,2\n2,3\n3,5\n"


def named(api, name):
    return [dataset for dataset in api.get("/datasets")["items"] if dataset["name"] == name]


def test_another_sheet_replaces_the_dataset_and_keeps_the_choices(api, page):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for name, rows in {"old": 4, "new": 9}.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(
                [["x", name, "y"], *([n, n % 3, n * n] for n in range(rows))]
            ):
                sheet.write_row(place, 0, row)
    first = open_table(page, api, content.getvalue(), "sheets.xlsx")
    use_of(page, "x").select_option("With its square")
    use_of(page, "old").select_option("Leave out")
    button(page, "Choose a sheet").click()
    page.keyboard.type("new\n")
    expect(page.locator(".heading").first).to_contain_text("9 rows")
    expect(chosen(use_of(page, "x"))).to_have_text("With its square")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert [dataset["rows"] for dataset in named(api, "sheets.xlsx")] == [9]
    assert refused(api.http.get(f"/datasets/{first}"), 404)


def test_blanks_and_types_are_taken_as_people_type_them(api, page):
    page.goto(api.url)
    page.get_by_text("Reading options").click()
    labelled(page, "Also blank").fill("-999,0, unknown")
    labelled(page, "Column types").fill("rooms: category")
    drop(page, {"typed.csv": "rooms;t;y\n1;0;1,5\n2;-999,0;2,5\n1;unknown;3\n2;4,5;0\n"})
    expect(button(page, "Train")).to_be_visible()
    [dataset] = named(api, "typed.csv")
    assert [(c["type"], c["missing"]) for c in dataset["columns"]] == [
        ("category", 0),
        ("number", 2),
        ("number", 0),
    ]


def test_a_refused_file_is_read_again_without_being_chosen_again(api, page):
    page.goto(api.url)
    page.get_by_text("Reading options").click()
    labelled(page, "Encoding").fill("ascii")
    drop(page, {"accents.csv": SMALL.replace("x", "é")})
    expect(page.get_by_role("alert")).to_contain_text("“Encoding”")
    button(page, "Change how it is read").click()
    expect(labelled(page, "Encoding")).to_be_focused()
    labelled(page, "Encoding").fill("utf-8")
    button(page, "Read accents.csv again").click()
    expect(use_of(page, "é")).to_be_visible()


def test_an_upload_outlasts_its_screen_and_two_files_are_a_choice(api, page):
    held = []
    page.route("**/datasets", lambda route: held.append(route))
    page.goto(api.url)
    drop(page, {"one.csv": SMALL, "two.csv": SMALL})
    button(page, "two.csv").click()
    page.get_by_role("link", name="Models", exact=True).click()
    expect(page.locator("#notices")).to_contain_text("Still reading two.csv")
    held[0].continue_()
    page.get_by_role("link", name="Train on it").click()
    expect(page.locator("h1")).to_have_text("two.csv")


def test_scoring_takes_reading_options_and_unseen_levels(api, page):
    data = {
        "x": [1, 2, 3, 4, 1, 2, 3, 4],
        "kind": list("aaaabbbb"),
        "y": [2, 4, 6, 8, 12, 14, 16, 18],
    }
    visit(page, api, api.train(data))
    choose_file(page, "Choose a file to score", "new.csv", "x,kind\n1,a\n2,c\nsoon,b\n3,b\n")
    button(page, "Change how it is read").click()
    labelled(page, "Also blank").filter(visible=True).fill("soon")
    button(page, "Read new.csv again").click()
    expect(page.get_by_text("which training never saw")).not_to_contain_text("_unseen")
    with page.expect_download() as download:
        button(page, "Use the average level").click()
    with download.value.path().open() as scored:
        predictions = [float(row["prediction"]) for row in csv.DictReader(scored)]
    assert predictions == pytest.approx([2, 9, 15, 16])


def test_a_failed_preview_leaves_the_form(api, page):
    page.route("**/rows?*", lambda route: route.fulfill(status=500, json={"detail": "It broke."}))
    open_table(page, api, SMALL)
    expect(page.get_by_role("alert")).to_have_text("It broke.")


def test_options_outlive_their_dataset(api, page):
    model = api.train_file(SMALL, seed=7)
    api.http.delete(f"/datasets/{model['dataset_id']}")
    visit(page, api, model)
    page.get_by_role("link", name="Change options").click()
    choose_file(page, "Choose a file", "again.csv", SMALL)
    expect(labelled(page, "Seed")).to_have_value("7")
