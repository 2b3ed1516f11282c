"""NIST's Statistical Reference Datasets, and published fits of real tables."""

import pytest

from tests.harness.nist import SETS, certified_set, correct_digits, with_powers
from tests.harness.server import notes


@pytest.mark.parametrize("powers", ["as columns", "by option"])
@pytest.mark.parametrize("name", SETS)
def test_defaults_reach_the_certified_values(api, reference_data, name, powers):
    data, certified = certified_set(reference_data, name)
    options = {"fit_intercept": certified["intercept"]}
    degree = certified.get("degree") or 1
    if degree > 1 and powers == "by option":
        options["polynomial"] = {"x": degree}
    else:
        data = with_powers(data, certified)

    model = api.train(data, **options)

    first = 0 if certified["intercept"] else 1
    terms = api.get(f"/models/{model['id']}/summary")["terms"][first:]
    costs = api.get(f"/models/{model['id']}/history")["cost"]
    assert model["training"]["converged"]
    assert costs == sorted(costs, reverse=True)
    # Rounded to floats, Filip's powers are another problem, whose exact answer agrees to 7.6.
    digits = 7.5 if (name, powers) == ("filip", "as columns") else 13
    assert correct_digits([t["estimate"] for t in terms], certified["coefficients"]) >= digits
    if float(certified["residual_sd"]):
        assert correct_digits([t["std_error"] for t in terms], certified["std_errors"]) >= 6
    assert model["metrics"]["r2"] == pytest.approx(float(certified["r_squared"]), rel=1e-8)


PUBLISHED = {
    "Advertising.csv": (
        {"target": "Sales"},
        {
            "(intercept)": ("2.9389", "0.312"),
            "TV": ("0.0458", "0.001"),
            "Radio": ("0.1885", "0.009"),
            "Newspaper": ("-0.0010", "0.006"),
        },
        "0.897",
    ),
    "Auto.csv": (
        {"target": "mpg", "missing": "drop"},
        {
            "(intercept)": ("-17.218435", "4.644294"),
            "weight": ("-0.006474", "0.000652"),
            "year": ("0.750773", "0.050973"),
        },
        "0.8215",
    ),
    "insurance.csv": (
        {"target": "charges"},
        {
            "(intercept)": ("-11938.5", "987.8"),
            "age": ("256.9", "11.9"),
            "smoker=yes": ("23848.5", "413.1"),
        },
        "0.7509",
    ),
    "winequality-red.csv": (
        {"target": "quality", "features": '["alcohol"]'},
        {"(intercept)": ("1.87497", "0.17471"), "alcohol": ("0.36084", "0.01668")},
        "0.2267",
    ),
}


def as_printed(text):
    return pytest.approx(float(text), abs=10 ** -len(text.partition(".")[2]))


@pytest.mark.parametrize("file", PUBLISHED)
def test_real_tables_give_their_published_fits(each_api, reference_data, file):
    fields, published, r2 = PUBLISHED[file]
    model = each_api.train_file(
        reference_data / "real" / file, standard_errors="classical", **fields
    )
    terms = {t["term"]: t for t in each_api.get(f"/models/{model['id']}/summary")["terms"]}
    for term, (estimate, error) in published.items():
        assert terms[term]["estimate"] == as_printed(estimate)
        assert terms[term]["std_error"] == as_printed(error)
    assert model["metrics"]["r2"] == as_printed(r2)


def test_a_table_with_no_header_gives_its_published_prediction(api, reference_data):
    model = api.train_file(reference_data / "real/ex1data2.txt", "column_3")
    assert model["intercept"] == as_printed("89597.909543")
    assert api.predict(model, column_1=1650, column_2=3)["prediction"] == as_printed("293081.46")


@pytest.mark.parametrize(
    ("file", "target", "left_out"),
    [
        ("Advertising.csv", "Sales", {"column_1"}),
        ("Auto.csv", "mpg", {"name"}),
        ("housing.csv", "median_house_value", set()),
        ("winequality-red.csv", "quality", set()),
        (
            "penguins_raw.csv",
            "Body Mass (g)",
            {"Sample Number", "Region", "Stage", "Individual ID"},
        ),
    ],
)
def test_a_real_table_needs_nothing_but_a_target(api, reference_data, file, target, left_out):
    model = api.train_file(reference_data / "real" / file, target)
    columns = {column["name"] for column in api.get(f"/datasets/{model['dataset_id']}")["columns"]}
    assert model["training"]["converged"]
    assert columns - {target, *model["features"]} == left_out
    assert left_out <= {name for note in model["notes"] for name in note["columns"]}
    assert model["metrics"]["cv_rmse"] < model["metrics"]["baseline_rmse"]
    assert "overfit" not in notes(model)
