"""The weekly loop for targets that are no plain amounts."""

import numpy as np
import pandas as pd
import pytest

from gradserve import Problem


def customers(seed, rows=400):
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=rows), random.logistic(size=rows)
    years = random.uniform(1, 3, rows)
    return pd.DataFrame(
        {
            "x": x,
            "town": random.choice(["a", "b"], rows),
            "years": years,
            "left": 2 * x + noise > 0,
            "plan": pd.cut(2 * x + noise, [-99, -1, 1, 99], labels=["low", "mid", "high"]),
            "claims": random.poisson(years * np.exp(x)),
        }
    )


@pytest.mark.parametrize(
    ("target", "options"),
    [("left", {}), ("plan", {}), ("claims", {"family": "poisson", "exposure": "years"})],
)
def test_retraining_comparing_and_drift_work_for_each_family(client, name, target, options):
    weak = client.train(customers(0), target, features=["town"], **options)
    client.train(customers(0), target, name=name, features=["x", "town"], **options)
    model, fresh = client.retrain(name, customers(1, 100)), customers(2)
    assert (model.live, model.metrics.rows, model.previous.rows) == (True, 500, 100)
    assert f"<th>{'deviance' if options else 'log_loss'}</th>" in model._repr_html_()
    own, other = client.evaluate(name, fresh, compare=weak), client.evaluate(weak, fresh)
    assert own.comparison.verdict == "better"
    assert own.comparison.rmse == pytest.approx(other.rmse)
    assert own.comparison.rmse_difference.estimate == pytest.approx(own.rmse - other.rmse)
    assert not client.drift(name, fresh).notes
    moved = client.drift(name, fresh.assign(x=fresh.x + 1.5))
    assert (moved.drifted, moved.prediction.drifted) == (["x"], True)


@pytest.mark.parametrize("target", ["left", "plan"])
def test_labels_and_probabilities_are_the_same_columns_in_every_form(client, target):
    model = client.train(customers(0), target, features=["x", "town"])
    rows = pd.DataFrame({"x": [-3, 3, 0], "town": ["a", "b", "new"]})
    framed = client.predict(model, rows, explain=True)
    assert list(framed["label"][:2]) == (["low", "high"] if target == "plan" else ["false", "true"])
    assert list(framed.filter(like="probability:").sum(axis=1)) == pytest.approx([1, 1, 0])
    for form in (rows.to_dict("records"), rows.to_dict("list"), rows.to_numpy()):
        answer = pd.DataFrame(client.predict(model, form, explain=True))
        pd.testing.assert_frame_equal(answer[:2], framed[:2], check_like=True)
        assert answer[["prediction", "label"]].iloc[2].isna().all()


def test_a_line_and_a_logistic_model_of_zeros_and_ones_compare_either_way(client):
    old, new = (customers(seed)[["x", "left"]].astype(float) for seed in (0, 1))
    line, logistic = (client.train(old, "left", family=own) for own in ("gaussian", "auto"))
    forth, back = (
        client.evaluate(first, new, compare=second).comparison.rmse_difference
        for first, second in ((line, logistic), (logistic, line))
    )
    assert (forth.lower, forth.upper) == pytest.approx((-back.upper, -back.lower))
    with pytest.raises(Problem, match="'left'"):
        client.evaluate(line, new.assign(left="maybe"), compare=logistic)
