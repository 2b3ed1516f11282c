"""What the page's tests do in a browser."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.harness.process import environment

PHONE = {"width": 360, "height": 740}


def visit(page, api, model):
    page.goto(f"{api.url}/#/models/{model['id']}")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shown_model(page, api):
    page.wait_for_url(re.compile(r"#/models/m_"))
    return api.get(page.url.partition("#")[2], wait=60)


def run_shown_command(page, **variables):
    line = page.locator(".command code").inner_text()
    shell = ["sh", "-c", f"{line} --silent --noproxy '*'"]
    return json.loads(subprocess.check_output(shell, env=environment(**variables)))


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the keyboard cannot reach {target}")


def spills(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def drop(page, files):
    """`files` are texts by name."""
    script = """files => {
        const transfer = new DataTransfer();
        for (const [name, content] of files) transfer.items.add(new File([content], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, [list(pair) for pair in files.items()])
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": transfer})


def choose_file(page, text, name, content):
    with page.expect_file_chooser() as chooser:
        button(page, text).click()
    content = content.encode() if isinstance(content, str) else content
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def open_table(page, api, content, name="table.csv"):
    """From the start screen to the form. Returns the dataset's id."""
    page.goto(api.url)
    choose_file(page, "Choose a file", name, content)
    expect(button(page, "Train")).to_be_visible()
    return page.url.rpartition("/")[2]


def train(page, api):
    button(page, "Train").click()
    return shown_model(page, api)


def use_of(page, column):
    return page.get_by_label(f"Use of {column}", exact=True)


def chosen(menu):
    return menu.locator("option:checked")


def labelled(page, text):
    return page.locator("label", has=page.get_by_text(text, exact=True)).locator(
        ":scope > :is(input, select, textarea)"
    )


def as_csv(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)
