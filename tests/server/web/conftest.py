import shutil
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.tables import B, columns, problem

PATIENCE = 30_000  # milliseconds; a busy machine is slow, and a passing test never waits it out
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def houses():
    return Path(__file__).parents[3] / "examples" / "houses.csv"


@pytest.fixture(scope="session")
def kinds():
    """What to train, for each kind of model that a plot or the page must cope with."""
    x, y = problem(1, features=3)
    plain, one = columns(x, y), {"x": (10 + x[:, 0]).tolist(), "y": np.exp(y / 4).tolist()}
    wide = columns(*problem(2, rows=400, features=300))
    days = (np.datetime64("2024-01-01") + 9 * np.arange(80)).astype(str).tolist()
    twice = columns(x, y, x4=x[:, 0])
    return {
        "simple": {"data": B},
        "multiple": {"data": plain},
        "mean only": {"data": B, "features": []},
        "through the origin": {"data": B, "fit_intercept": False},
        "categories only": {"data": {"kind": list("abcd") * 20, "y": y.tolist()}},
        "logs and powers": {"data": one, "log": ["x", "y"], "polynomial": {"x": 2}},
        "date": {"data": {"day": days, "y": (y + np.arange(80) / 9).tolist()}},
        "weights": {"data": columns(x, y, w=np.arange(1, 81)), "weights": "w"},
        "ridge": {"data": twice, "penalty": {"strength": 0.5}},
        "lasso": {"data": twice, "penalty": {"strength": 0.3, "l1_ratio": 1}},
        "all shrunk away": {"data": B, "penalty": {"strength": 9, "l1_ratio": 1}, "init": "zeros"},
        "300 terms": {"data": wide},
        "exact": {"data": {"x": [-1, 1, -1, 1], "y": [-2, 2, -2, 2]}},
        "one row": {"data": {"y": [3]}},
        "constant target": {"data": {"x": [1, 2, 3], "y": [7, 7, 7]}},
        "zeros": {"data": {"x": [1, 2, 3], "y": [0, 0, 0]}},
        "huge": {"data": columns(1e-60 * x[:, :1], 1e90 * y)},
        "offset": {
            "data": columns(1e9 + x[:, :1], 1e12 + y),
            "scaling": "none",
            "max_iterations": 50,
        },
        "not converged": {
            "data": B,
            "scaling": "none",
            "learning_rate": 0.16,
            "max_iterations": 40,
        },
        "far start": {"data": one, "log": ["y"], "init": {"intercept": 1e100}, "max_iterations": 2},
        "diverged": {"data": B, "learning_rate": 2.5},
        "overflowed": {"data": B, "learning_rate": 1e300},
    }


@pytest.fixture(scope="session")
def endless():
    """Options for a job that runs until it is cancelled."""
    slow = {"learning_rate": 1e-6, "max_iterations": 10_000_000, "tolerance": 0}
    return {"data": B, "target": "y", **slow}


@pytest.fixture(scope="module")  # while Playwright runs, no other test can start an event loop
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the page's policy, or a call elsewhere."""
    faults = []

    def requested(request):
        address = urlsplit(request.url.removeprefix("blob:"))
        if address.scheme != "data" and address.hostname != "127.0.0.1":
            faults.append(request.url)

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("request", requested)
        page.on("console", logged)
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert not faults
