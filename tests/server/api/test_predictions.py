"""Predicting one row, many rows, and files."""

import csv
import io
import json

import pytest
from pytest import approx

from tests.harness.server import notes, refused
from tests.harness.tables import B

REGIONS = {"region": ["east", "east", "west", "west"], "y": [10, 10, 20, 20]}


def path_of(model):
    return f"/models/{model['id']}/predict"


def scored(api, model, content, **params):
    response = api.http.post(path_of(model), files={"file": content}, params=params)
    assert response.headers["content-type"].startswith("text/csv"), response.text
    rows = list(csv.reader(io.StringIO(response.text, newline="")))
    return rows, {"notes": json.loads(response.headers["gradserve-notes"])}


@pytest.fixture(scope="module")
def line(api):
    return api.train(B)


def test_a_value_means_the_same_however_it_is_spelt(api, line):
    for spelling in ("3", "3.0", "3e0", " 3", "300%"):
        assert api.predict(line, x=spelling) == {
            "prediction": approx(4),
            "model_id": line["id"],
            "notes": [],
        }
    for body in (
        {"data": [{"x": 3}, {"x": 3.0}, {"x": "3", "extra": "ignored"}]},
        {"data": {"x": [3, 3.0, "3"]}},
        {"X": [[3], [3.0], ["3"]]},
    ):
        assert api.post(path_of(line), body)["predictions"] == approx([4, 4, 4])


def test_features_match_by_name(each_api):
    model = each_api.train({"a": [0, 1, 0, 1], "b": [0, 0, 1, 1], "y": [0, 1, 10, 11]})
    assert each_api.get(path_of(model), b=2, a=3)["prediction"] == approx(23)
    refused(each_api.http.get(f"{path_of(model)}?b=2&aa=3"), 422, "'a'")
    refused(each_api.http.post(path_of(model), json={"data": [{"b": 2}]}), 422, "'a'")
    assert each_api.post(path_of(model), {"a": 1, "b": 2})["predictions"] == approx([21])
    refused(each_api.http.post(path_of(model), json={"X": [[1]]}), 422, "'a', 'b'")


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("x=abc", "abc"),
        ("x=1e999", "1e999"),
        ("x=inf", "inf"),
        ("x=1_0", "1_0"),
        ("x=1,5", "1,5"),
        ("x=1&x=2", "twice"),
        ("x=1&_intervall=0.9", "_intervall"),
        ("x=1&_interval=95", "_interval"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(api, line, query, word):
    api.predict(line, x=1)  # a model that is at hand is served by another path
    refused(api.http.get(f"{path_of(line)}?{query}"), 422, word)


def test_a_blank_is_filled_with_a_note(api, line):
    answer = api.post(path_of(line), {"data": [{"x": 1}, {"x": None}, {"x": 5}]})
    assert answer["predictions"] == approx([2.8, 4, 5.2])
    assert "row 2" in notes(answer)["blanks_filled"]["message"]


def test_a_value_outside_the_training_range_is_noted(api, line):
    assert "1 to 5" in notes(api.predict(line, x=6))["out_of_range"]["message"]


def test_an_unseen_level_is_never_taken_for_the_reference(api):
    model = api.train(REGIONS)
    batch = api.post(path_of(model), {"data": {"region": ["west", "north", None]}})
    averaged = api.predict(model, region="north", _unseen="average")
    refused(api.http.get(f"{path_of(model)}?region=north"), 422, "'north'")
    assert batch["predictions"] == [approx(20), None, approx(15)]
    assert "'north'" in notes(batch)["unseen_category"]["message"]
    assert (averaged["prediction"], list(notes(averaged))) == (approx(15), ["unseen_averaged"])


def test_the_average_level_is_the_weighted_mix_in_interactions_too(api):
    data = {"g": list("aabbbb"), "x": [0, 1, 0, 1, 0, 1], "y": [0, 3, 6, 15, 6, 15]}
    model = api.train(data, interactions=[["g", "x"]])
    assert api.predict(model, g="c", x=1, _unseen="average")["prediction"] == approx(11)


@pytest.mark.parametrize(
    ("options", "value", "code"),
    [({"log": ["x"]}, -1, "log_domain"), ({"polynomial": {"x": 2}}, 1e200, "overflow")],
)
def test_a_row_with_no_answer_is_refused_alone_and_null_in_a_batch(api, options, value, code):
    model = api.train(B, **options)
    batch = api.post(path_of(model), {"X": [[2], [value]]}, _interval=0.9, _explain=True)
    assert refused(api.http.get(path_of(model), params={"x": value}), 422) == code
    assert [batch[name][1] for name in ("predictions", "lower", "upper")] == [None] * 3
    assert batch["predictions"][0] == api.predict(model, x=2)["prediction"]
    assert code in notes(batch)


def test_an_explanation_starts_from_the_average_row(api, line):
    answer = api.predict(line, x=5, _explain=True)
    assert (answer["baseline"], answer["contributions"]) == (approx(4), {"x": approx(1.2)})


def test_a_bare_matrix_may_have_a_column_that_training_left_out(api):
    model = api.post("/train", {"X": [[7, x] for x in B["x"]], "y": B["y"]}, wait=60)
    for rows in ([[7, 3]], [[3]]):
        assert api.post(path_of(model), {"X": rows})["predictions"] == approx([4])


def test_a_file_comes_back_with_its_cells_as_typed(api, line):
    content = b'x,prediction,code\n1.0,a,007\n,"b,\n""c""",\n05,c,1e3\n'
    rows, header = scored(api, line, content, _interval=0.95, _explain=True)
    assert rows[0][3:] == ["prediction_2", "lower", "upper", "baseline", "contribution:x"]
    assert [row[:3] for row in rows[1:]] == [
        ["1.0", "a", "007"],
        ["", 'b,\n"c"', ""],
        ["05", "c", "1e3"],
    ]
    assert [float(row[3]) for row in rows[1:]] == approx([2.8, 4, 5.2])
    assert "blanks_filled" in notes(header)


def test_postcodes_stay_text_in_a_file_where_they_look_like_numbers(api):
    model = api.train_file(b"zip,y\n02134,1\n02134,1\n10001,2\n10001,2\n94105,3\n94105,3\n")
    rows, header = scored(api, model, b"zip\n94105\n10001\n2134\n")
    assert [row[1] and float(row[1]) for row in rows[1:]] == [approx(3), approx(2), ""]
    assert "row 3" in notes(header)["unseen_category"]["message"]
    assert api.post(path_of(model), {"data": [{"zip": 10001}]})["predictions"] == approx([2])


def test_decimal_commas_belong_to_a_file_and_not_to_its_model(api):
    model = api.train_file("\ufeffx;y\n1,5;4\n2,5;6\n3,5;8\n".encode())
    assert api.predict(model, x="1.5")["prediction"] == approx(4)


def test_a_spreadsheet_runs_nothing_in_a_scored_file(api, line):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-1-cmd|x"]
    numbers = ["-5", "+1.5", "-1,5", "-1e-3", "-5%", "-"]
    content = "x,=cmd\n" + "".join(f'-100,"{cell}"\n' for cell in formulas + numbers)
    rows, _ = scored(api, line, content.encode())
    assert [row[1] for row in rows] == [f"'{cell}" for cell in ["=cmd", *formulas]] + numbers
    assert (rows[1][0], float(rows[1][2])) == ("-100", approx(-57.8))


def test_a_fault_late_in_a_file_is_refused_before_any_row_is_sent(api, line):
    content = b"x,pad\n" + b"1,..............................\n" * 1_000_000 + b"oops,.\n"
    refused(api.http.post(path_of(line), content=content), 422, "oops", "'x'")


def test_a_large_file_has_one_row_out_for_each_row_in(api):
    content = b"region,pad\n" + b"west,...........................\n" * 1_000_000 + b"north,\n"
    rows, header = scored(api, api.train(REGIONS), content)
    assert (len(rows), rows[-1], float(rows[-2][2])) == (1_000_002, ["north", "", ""], approx(20))
    assert "row 1000001" in notes(header)["unseen_category"]["message"]


def test_users_text_cannot_break_the_notes_header(api):
    _, header = scored(api, api.train(REGIONS), 'region\n"é\r\nSet-Cookie: a"\n'.encode())
    assert "é" in notes(header)["unseen_category"]["message"]


@pytest.mark.parametrize("name", ["x", 'a "b"\\', "é"])
@pytest.mark.parametrize("odd", [3, None, "3", True, [3], 10**400])
def test_records_and_columns_get_the_same_answer(api, name, odd):
    model = api.train({name: B["x"], "g": list("aabbb"), "y": B["y"]})
    data = {name: [1.5, odd], "g": ["a", "b"]}
    records = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    first, second = (api.http.post(path_of(model), json={"data": d}) for d in (records, data))
    assert first.status_code == second.status_code == (200 if odd in (3, None, "3") else 422)
    assert first.json().get("predictions") == second.json().get("predictions")
