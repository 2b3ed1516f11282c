"""The commands in the README and the manual, run as they are written."""

import csv
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.harness.process import environment
from tests.harness.server import Server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Not the shared server, where the manual's name "houses" may be taken."""
    with Server(tmp_path_factory.mktemp("manual")) as server:
        yield server


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(server, script):
    """What the script prints. Any refusal by the server fails it."""
    strict = 'set -e; curl() { command curl --fail-with-body --noproxy "*" "$@"; echo; }\n'
    script = script.replace("localhost:8000", f"localhost:{server.port}")
    done = subprocess.run(
        ["bash", "-c", strict + script], cwd=ROOT, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def least_squares_price():
    def terms(house):
        numbers = [float(house[name]) for name in ("area", "rooms", "built")]
        return [*numbers, house["garden"] == "yes", *(house["region"] == name for name in regions)]

    houses = list(csv.DictReader((ROOT / "examples/houses.csv").read_text().splitlines()))
    regions = {house["region"] for house in houses}
    slopes = np.linalg.lstsq([terms(h) for h in houses], [float(h["price"]) for h in houses])[0]
    return slopes @ terms(
        {"area": 1650, "rooms": 4, "region": "west", "built": 1995, "garden": "yes"}
    )


def test_the_readme_leads_to_the_prediction_that_it_shows(tmp_path, database_url):
    [example] = [block for block in blocks("README.md", "sh") if "curl" in block]
    with Server(tmp_path, database_url=database_url) as server:
        answer = json.loads(run(server, example).splitlines()[-1])
    [shown] = map(json.loads, blocks("README.md", "json"))
    assert answer["prediction"] == pytest.approx(least_squares_price(), rel=1e-9)
    assert shown["prediction"] == round(answer["prediction"], 2)
    assert answer["notes"] == shown["notes"]


@pytest.mark.parametrize(
    "page",
    ["guide.md", "api.md", "models.md", "terms.md", "method.md", "families.md", "retraining.md"],
)
def test_the_manuals_requests_succeed(api, page):
    api.train_file(ROOT / "examples/houses.csv", "price", name="houses")
    assert run(api, "".join(blocks(f"docs/{page}", "sh"))).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
