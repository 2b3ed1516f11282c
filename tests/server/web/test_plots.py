import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from tests.harness.server import eventually, refused
from tests.harness.tables import B, columns, problem

KINDS = ("cost", "surface", "fit", "residuals", "coefficients")
SVG = "{http://www.w3.org/2000/svg}"


def plot(api, model, kind, **options):
    return api.http.get(f"/models/{model['id']}/plots/{kind}.svg", params=options)


def picture(response):
    assert response.status_code == 200, response.text
    assert response.headers["content-type"] == "image/svg+xml"
    root = ElementTree.fromstring(response.content)
    assert root.tag == f"{SVG}svg"
    return root


def texts(response):
    return [text.text for text in picture(response).iter(f"{SVG}text")]


def test_a_legend_names_limits_only_where_some_are_drawn(api):
    x = list(range(12))
    for y, named in (([0] * 6 + [1] * 6, False), ([0, 0, 1] * 2 + [1, 1, 0] * 2, True)):
        model = api.train({"x": x, "y": y})
        assert ("95% limits" in texts(plot(api, model, "coefficients"))) == named


def test_every_kind_of_model_gives_each_plot_or_says_why_not(api, kinds):
    logged, refusals = len(api.log), {}
    for name, options in kinds.items():
        model = api.train(**options)
        for kind in KINDS:
            if (response := plot(api, model, kind, width=280)).is_success:
                assert not {"nan", "inf"} & set(texts(response)), (name, kind)
            else:
                refusals[name, kind] = response.json()["code"]
    no_slopes = ("mean only", "one row", "constant target", "zeros")
    assert refusals == {
        **{(name, "coefficients"): "nothing_to_plot" for name in no_slopes},
        ("far start", "fit"): "nothing_to_plot",
        **{(n, kind): "model_not_ready" for n in ("diverged", "overflowed") for kind in KINDS[1:]},
    }
    assert "Warning" not in api.log[logged:]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("<script>a</script>", "<script>a</script>"),
        ("$x^$", "$x^$"),
        ("_面積 & \\frac", "_面積 & \\frac"),
        ("bell\a", "bell\ufffd"),
        ("a" * 300 + "z", "aaaz"),
    ],
)
def test_a_name_is_just_text(api, name, shown):
    model = api.train({name: B["x"], "$y_$": B["y"]}, target="$y_$")
    for kind in ("surface", "fit", "coefficients"):
        response = plot(api, model, kind)
        assert any(text.endswith(shown) for text in texts(response)), kind
        assert not list(picture(response).iter(f"{SVG}script"))
    assert "fitted $y_$" in texts(plot(api, model, "residuals"))


def test_other_rates_are_laid_over_the_cost(api):
    slow = api.train(B, learning_rate=0.01, max_iterations=40)
    wild = api.train(B, learning_rate=1e300)
    shown = texts(plot(api, slow, "cost", compare=f"{wild['id']},{slow['id']}"))
    assert shown[-2:] == ["rate 0.01: stopped short at 40", "rate 1e+300: diverged"]
    assert "1e300" not in shown  # which would flatten the run that it is compared with
    assert "1e300" in texts(plot(api, wild, "cost"))


def test_the_cost_is_drawn_while_a_job_runs_and_once_it_is_cancelled(api, endless):
    running, waiting = api.post("/train", endless), api.post("/train", endless)
    try:
        assert refused(plot(api, waiting, "cost"), 409, "queued") == "model_not_ready"
        eventually(lambda: api.get(f"/models/{running['id']}/history")["cost"])
        assert "training at" in texts(plot(api, running, "cost"))[-1]
    finally:
        for model in (waiting, running):
            api.post(f"/models/{model['id']}/cancel")
    assert "cancelled at" in texts(plot(api, running, "cost"))[-1]


def test_one_feature_gets_a_line_and_more_get_predicted_against_actual(api, kinds):
    assert "90% prediction interval" in texts(plot(api, api.train(B), "fit", level=0.9))
    assert "2025" in texts(plot(api, api.train(**kinds["date"]), "fit"))
    assert "predicted y" in texts(plot(api, api.train(**kinds["multiple"]), "fit"))


def test_a_plot_does_not_grow_with_the_rows(api):
    response = plot(api, api.train(columns(*problem(0, rows=30_000, features=2))), "residuals")
    rows = picture(response).find(".//*[@id='rows']")
    drawn = len(list(rows.iter(f"{SVG}use")))
    assert 1800 < drawn < 2200
    assert f"{drawn:,} of 30,000 rows" in texts(response)


def test_the_surface_is_over_the_terms_that_are_named(api, kinds):
    model = api.train(**kinds["multiple"], scaling="none")
    shown = texts(plot(api, model, "surface", x="x1", y="(intercept)"))
    assert shown.index("slope of x1") < shown.index("intercept")


@pytest.mark.parametrize(
    ("kind", "options", "status", "word"),
    [
        ("pie", {}, 404, "pie"),
        ("surface", {"x": "z"}, 422, "'z'"),
        ("surface", {"x": "x", "y": "x"}, 422, "two terms"),
        ("cost", {"compare": "nobody"}, 404, "nobody"),
        ("cost", {"compare": "a," * 8}, 422, "7"),
        ("fit", {"level": "nan"}, 422, "level"),
        ("fit", {"width": 10**6}, 422, "width"),
        ("residuals", {"colour": "red"}, 422, "colour"),
    ],
)
def test_a_bad_request_names_its_fault(api, kind, options, status, word):
    assert refused(plot(api, api.train(B), kind, **options), status, word)


def test_plots_that_are_asked_for_at_once_are_those_asked_for_in_turn(api):
    model = api.train(B)
    in_turn = [plot(api, model, kind).text for kind in KINDS]
    with ThreadPoolExecutor(10) as pool:
        at_once = list(pool.map(lambda kind: plot(api, model, kind).text, KINDS * 2))
    assert at_once == in_turn * 2


def test_a_server_that_draws_nothing_never_imports_matplotlib():
    script = "import sys, gradserve.server.application; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_names_and_rates_that_differ_a_little_are_told_apart(api):
    tv, radio = "marketing_tv_spend_usd", "marketing_radio_spend_usd"
    data = {tv: [1, 2, 3, 4, 5], radio: [2, 1, 4, 3, 7], "y": [2, 4, 5, 4, 5]}
    first, second = (api.train(data, learning_rate=rate)["id"] for rate in (0.5, 0.5001))
    names = api.http.get(f"/models/{first}/plots/coefficients.svg?width=330").text
    assert "tv_sp" in names and "radio_sp" in names
    rates = api.http.get(f"/models/{first}/plots/cost.svg?compare={second}").text
    assert "rate 0.5:" in rates and "rate 0.5001:" in rates
