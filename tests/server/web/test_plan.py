"""The plan, the equation and remedies, as the API gives them."""

import re

import numpy as np
import pytest

from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.remedies import remedies_for
from gradserve.server.web.canvas import labels
from tests.harness.server import notes, refused
from tests.harness.tables import B, columns

TABLE = {
    "town": [f"town {n % 16}" for n in range(30)],
    "same": [1] * 30,
    "x": [n * n % 17 for n in range(30)],
    "y": [n % 7 for n in range(30)],
    "order_id": [n * 7 % 30 + 100 for n in range(30)],
    "empty": [None] * 30,
}


@pytest.fixture(scope="module")
def dataset(api):
    return api.post("/datasets", {"data": TABLE})["id"]


@pytest.mark.parametrize(
    "options",
    [{}, {"categorical": ["town"]}, {"features": ["order_id"]}, {"fit_intercept": False}],
)
def test_the_plan_is_what_training_does(api, dataset, options):
    plan = api.post(f"/datasets/{dataset}/plan", {"target": "y", **options})
    assert plan["features"] == api.train(dataset_id=dataset, **options)["features"]


def test_a_refused_plan_still_gives_its_reasons(api, dataset):
    plan = api.post(f"/datasets/{dataset}/plan", {"target": "y", "log": ["x"]})
    assert (plan["problem"]["code"], plan["features"]) == ("log_domain", ["x"])
    assert plan["reasons"] == {
        "town": "it has 16 different values in 30 rows",
        "same": "it is constant",
        "order_id": "its name says that it is an ID",
        "empty": "it is empty",
    }
    assert refused(api.http.post(f"/datasets/{dataset}/plan", json={}), 422, "target")


def test_the_plan_tells_of_pooling_that_nobody_asked_for(api):
    rows = {"store": [f"s{n % 6000}" for n in range(18_000)], "y": list(range(18_000))}
    dataset = api.post("/datasets", {"data": rows})["id"]
    assert api.post(f"/datasets/{dataset}/plan", {"target": "y"})["pooled"] == ["store"]


def test_the_suggested_target_is_the_last_that_is_of_use(api, dataset):
    answer = api.get(f"/datasets/{dataset}/targets")
    assert answer["suggested"] == "y"
    assert "blank" in answer["targets"][-1]["problem"]


def test_a_long_equation_keeps_the_terms_that_matter(api):
    x = np.random.default_rng(0).normal(size=(200, 20))
    model = api.train(columns(x * 10.0 ** -np.arange(20), x @ np.arange(1, 21)))
    equation = api.get(f"/models/{model['id']}/equation")["sums"][0]
    assert [term["term"] for term in equation["terms"]] == [f"x{n}" for n in range(9, 21)]
    assert equation["more"] == 8


def test_remedies_stand_in_for_every_word_about_the_api(api, dataset):
    """This also fails when a message is reworded and its remedy is not."""

    def refusal(method, path, **body):
        return api.http.request(method, path, json=body or None).json()

    api.train(B, name="plan-pinned")
    api.http.put("/names/plan-pinned", json={"version": 1})
    kinds = api.train({"x": list("aabbcc"), "y": [1, 2, 3, 4, 5, 7]})
    wide = {"target": "y", "data": {"a": [1, 2], "b": [3, 1], "y": [1, 2]}}
    blank = {"target": "y", "data": {"x": [1, None, 3], "y": [1, 2, 4]}}
    left_out = notes(api.train(dataset_id=dataset))
    messages = [
        *(left_out[code] for code in ("nearly_unique", "id_column", "constant")),
        notes(api.train(B, name="plan-pinned"))["not_live"],
        notes(api.train(B, log=["y"]))["log_target"],
        notes(api.train({"x": [1, 2, 3, 4, 5], "y": [0, 0, 1, 4, 30]}))["below_zero"],
        refusal("POST", "/train", data={"x": [1, 2, 3], "y": list("abc")}, target="y"),
        notes(api.post("/datasets", {"data": {"phone": [1, 2]}}))["possible_codes"],
        refusal("DELETE", "/models/plan-pinned@1"),
        refusal("GET", "/models/nobody"),
        refusal("GET", "/datasets/nothing"),
        refusal("GET", f"/models/{kinds['id']}/predict?x=z"),
        refusal("POST", "/train", **wide),
        refusal("POST", "/train", **blank, missing="error"),
        refusal("POST", "/train", data=B, target="y", standard_errors="cluster"),
    ]
    for message in messages:
        text = message.get("message") or message["detail"]
        assert message["remedies"][0]["replaces"], text
        rest = text.replace(message["remedies"][0]["replaces"], "")
        assert not re.search(r"[`{]|GET|PUT| _|in features", rest)


def test_every_reading_option_that_a_message_names_becomes_a_remedy():
    message = " ".join(f"`{name}`" for name in ReadOptions.model_fields)
    assert remedies_for("any", message, [])[0].choose == list(ReadOptions.model_fields)


def test_a_remedys_options_cure_the_problem(api):
    failed = api.train(B, learning_rate=9)
    [remedy] = failed["error"]["remedies"]
    assert api.train(B, **failed["options"] | remedy["options"])["training"]["converged"]


@pytest.mark.parametrize("most", [14, 19, 40])
def test_names_that_differ_never_share_a_label(most):
    spends = [f"marketing_{medium}_spend_usd" for medium in ("tv", "radio")]
    long = ["a" * 50 + first + "b" * 50 + second + "c" * 50 for first in "xy" for second in "xy"]
    shown = labels([*spends, *long, "age"], most)
    assert len(set(shown)) == len(shown)
    assert "tv" in shown[0] and "radio" in shown[1] and shown[-1] == "age"
