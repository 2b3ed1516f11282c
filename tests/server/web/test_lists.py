"""Lists, deletes and restarts leave the user somewhere to go."""

import re

from playwright.sync_api import expect

from tests.harness.server import Server
from tests.harness.tables import B
from tests.server.web.browsing import button, visit


def test_deleting_the_last_of_something_is_no_dead_end(api, page):
    oldest, _ = (api.train(B, name="lists-last") for _ in range(2))
    page.on("dialog", lambda dialog: dialog.accept())
    cursor = api.get("/models", name="lists-last", limit=1)["next"]
    page.goto(f"{api.url}/#/names/lists-last?cursor={cursor}")
    button(page, f"Delete lists-last@{oldest['version']}").click()
    button(page, "Delete lists-last@2").click()
    expect(page.get_by_text("There are no versions.")).to_be_visible()
    visit(page, api, oldest)
    button(page, "See all models").click()
    expect(page.locator("h1")).to_have_text("Models")


def test_a_refused_delete_is_explained_on_screen_with_its_remedy(api, page):
    for _ in range(8):
        api.train(B, name="lists-pinned")
    api.http.put("/names/lists-pinned", json={"version": 1})
    page.on("dialog", lambda dialog: dialog.accept())
    page.set_viewport_size({"width": 390, "height": 300})
    page.goto(f"{api.url}/#/names/lists-pinned")
    button(page, "Delete lists-pinned@1").click()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_have_text("This version is pinned.Unpin it")
    button(page, "Unpin it").click()
    expect(page.get_by_role("row", name="lists-pinned@8").locator(".live")).to_be_visible()


def test_a_job_and_its_lists_are_followed_across_a_restart(tmp_path, page, endless, database_url):
    with Server(tmp_path, database_url=database_url) as server:
        model = server.post("/train", endless)
        start = page.context.new_page()
        start.goto(server.url)
        visit(page, server, model)
        expect(page.locator(".figures")).to_contain_text("Iteration")
        expect(start.locator("td .badge")).to_have_text("training")
        server.kill()
        for tab in (page, start):
            expect(tab.locator("#notices")).to_contain_text("Trying again")
        server.start()
        server.post(f"/models/{model['id']}/cancel")
        for tab in (page, start):
            expect(tab.locator("main .badge")).to_have_text(re.compile("cancelled"))
            expect(tab.locator("#notices")).to_be_hidden()
