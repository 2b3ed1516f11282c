"""Labels, counts and bounds through every kind of request."""

import csv
import io
import json
import secrets

import numpy as np
import pytest
import tritonclient.http as triton
from pytest import approx
from sklearn import linear_model, metrics

from tests.harness.server import notes, refused
from tests.harness.tables import columns, outcomes

NAMES = np.array(["No", "Yes", "=Maybe"])


def labelled(family, seed=0):
    x, y = outcomes(family, seed)
    return x, NAMES[y.astype(int)]


@pytest.fixture(scope="module", params=["binomial", "multinomial"])
def trained(request, api):
    """The model, its rows, and scikit-learn's fit."""
    x, y = labelled(request.param)
    model = api.train(columns(x, y))
    assert model["family"] == request.param
    peer = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y)
    return model, x, y, peer


def test_one_row_and_many_give_labels_and_probabilities(api, trained):
    model, x, y, peer = trained
    chances, labels = peer.predict_proba(x), peer.predict(x).tolist()
    expected = labels if "classes" in model else approx(chances[:, 1], abs=1e-6)
    many = api.post(f"/models/{model['id']}/predict", {"data": columns(x, y)}, _explain=True)
    assert (many["predictions"], many["labels"]) == (expected, labels)
    assert [[p[c] for c in peer.classes_] for p in many["probabilities"]] == approx(
        chances, abs=1e-6
    )
    totals = np.add(many["baseline"], [sum(parts.values()) for parts in many["contributions"]])
    logs = np.log(chances)
    assert totals == approx(
        logs.max(1) - logs.mean(1) if "classes" in model else logs @ [-1, 1], abs=1e-5
    )
    for _ in range(2):  # the second time the model is in memory
        one = api.predict(model, x1=x[0, 0], x2=x[0, 1], x3=x[0, 2])
        assert (one["prediction"], one["label"]) == (
            many["predictions"][0] if "classes" in model else approx(many["predictions"][0]),
            labels[0],
        )
        assert one["probabilities"] == approx(many["probabilities"][0])


def test_a_scored_file_gains_columns_in_which_labels_stay_text(api, trained):
    model, x, _, peer = trained
    text = "x1,x2,x3\n" + "".join(",".join(map(str, row)) + "\n" for row in x)
    answer = api.http.post(f"/models/{model['id']}/predict", content=text)
    rows = list(csv.DictReader(io.StringIO(answer.text)))
    assert [row["label"] for row in rows] == [label.replace("=", "'=") for label in peer.predict(x)]
    chances = [[float(row[f"probability:{c}"]) for c in peer.classes_] for row in rows]
    assert chances == approx(peer.predict_proba(x), abs=1e-6)


@pytest.mark.parametrize("binary", [True, False])
def test_tensors_carry_labels_and_probabilities(api, trained, binary):
    model, x, _, peer = trained
    matrix = triton.InferInput("x", list(x.shape), "FP64").set_data_from_numpy(x)
    wanted = [o["name"] for o in api.get(f"/v2/models/{model['id']}")["outputs"]]
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as client:
        outputs = [triton.InferRequestedOutput(name, binary_data=binary) for name in wanted]
        answer = client.infer(model["id"], [matrix], outputs=outputs)
    assert json.loads(answer.get_response()["parameters"]["classes"]) == peer.classes_.tolist()
    assert answer.as_numpy("label").astype(str).tolist() == peer.predict(x).tolist()
    assert answer.as_numpy("probabilities") == approx(peer.predict_proba(x), abs=1e-6)


def test_evaluation_has_the_familys_scores_and_a_confusion_matrix(api, trained):
    model, *_, peer = trained
    x, y = labelled(model["family"], seed=1)
    found = api.post(
        f"/models/{model['id']}/evaluate", {"data": columns(x, y)}, compare=model["id"]
    )
    assert found["log_loss"] == approx(metrics.log_loss(y, peer.predict_proba(x)))
    assert found["accuracy"] == approx(peer.score(x, y))
    assert found["confusion"]["labels"] == peer.classes_.tolist()
    assert found["confusion"]["counts"] == metrics.confusion_matrix(y, peer.predict(x)).tolist()
    assert found["comparison"]["rmse"] == approx(found["rmse"])
    assert api.post(f"/models/{model['id']}/drift", {"data": columns(x, y)})["drifted"] == []


def test_a_model_of_labels_has_its_summary_history_and_plots(api, trained):
    model = trained[0]
    path = f"/models/{model['id']}"
    assert "odds_ratio" in api.http.get(f"{path}/summary", headers={"Accept": "text/plain"}).text
    history = api.get(f"{path}/history", coefficients=True)
    assert history["cost"][-1] == approx(model["metrics"]["log_loss"])
    for kind in ("roc", "calibration", "cost", "coefficients", "surface", "fit", "residuals"):
        answer = api.http.get(f"{path}/plots/{kind}.svg")
        if "classes" in model and kind in ("surface", "fit", "residuals"):
            assert refused(answer, 422) == "nothing_to_plot"
        else:
            assert answer.text.startswith("<svg"), kind
    if "classes" not in model:
        assert f"AUC {model['metrics']['cv_auc']:.3f}" in api.http.get(f"{path}/plots/roc.svg").text


def test_optimizers_are_compared_by_passes(api):
    data = columns(*outcomes("poisson", 0))
    first, *others = (
        api.train(data, family="poisson", optimizer=o)["id"] for o in ("sgd", "adam", "auto")
    )
    chart = api.http.get(
        f"/models/{first}/plots/cost.svg", params={"compare": ",".join(others)}
    ).text
    assert all(word in chart for word in ("passes over the rows", "sgd", "adam", "newton"))
    assert api.http.get(f"/models/{first}/plots/surface.svg").text.startswith("<svg")
    refused(api.http.get(f"/models/{first}/plots/roc.svg"), 422, "labels")


def test_only_a_good_model_of_the_same_labels_goes_live(api):
    name, (x, y) = f"churn-{secrets.token_hex(4)}", labelled("binomial")
    api.train(columns(x, y), name=name)
    shuffled = np.random.default_rng(0).permutation(y)
    assert "log loss" in api.train(columns(x, shuffled), name=name)["why_not_live"]
    assert (
        "probability of 'Yes'" in api.train(columns(x, y), name=name, positive="No")["why_not_live"]
    )
    assert api.train(columns(*labelled("binomial", 1)), name=name)["live"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "gaussian", "quantile": 0.9}, "needs family quantile"),
        ({"epochs": 3}, "need optimizer"),
        ({"bounds": {"x": [2, 1]}}, "lowest, highest"),
        ({"family": "gamma"}, "holds 0"),
    ],
)
def test_options_that_do_not_go_together_are_refused(api, options, words):
    request = {"data": {"x": [1, 2, 3], "y": [0, 4, 2]}, "target": "y", **options}
    refused(api.http.post("/train", json=request), 422, words)


def test_a_numeric_target_with_a_bad_cell_never_becomes_classes(api):
    answer = api.http.post("/train?target=y", content="x,y\n1,1\n2,2\n3,1\n4,2 or so\n5,2\n")
    refused(answer, 422, "2 or so")


def test_the_published_logistic_fits(api, reference_data):
    model = api.train_file(reference_data / "real/Default.xlsx", "default")
    terms = {t["term"]: t for t in api.get(f"/models/{model['id']}/summary")["terms"]}
    published = {
        "(intercept)": (-10.8690, 0.4923),
        "balance": (0.0057, 0.0002),
        "student=Yes": (-0.6468, 0.2363),
    }
    for term, figures in published.items():
        assert (terms[term]["estimate"], terms[term]["std_error"]) == approx(figures, abs=1e-4)
    exams = api.train_file(reference_data / "real/ex2data1.txt", "column_3")
    assert [exams["intercept"], *exams["coefficients"].values()] == approx(
        [-25.161, 0.206, 0.201], abs=1e-3
    )
    assert exams["metrics"]["cost"] == approx(0.203, abs=1e-3)
    assert api.predict(exams, column_1=45, column_2=85)["prediction"] == approx(0.776, abs=1e-3)
    assert "separation" not in notes(exams)
