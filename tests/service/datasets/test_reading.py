"""What the reader decided holds on every route into the service."""

import gzip
import json
import random
import zlib

import pytest
from pytest import approx

from tests.harness.server import ok, refused
from tests.harness.tables import B
from tests.model.test_export import by_the_manual, in_postgres, in_sqlite, sql_text

# y = 2·size + load + 10 where there is a lift. The sizes that are known have the mean 3.
TRAINING = """size,load,lift,y
1,5 kg,Sí,17
2,3 kg,No,7
4,1 kg,Sí,19
5,2 kg,no,12
-999,9 kg,sí.,25
-999,4 kg,No,10
tbd,4 kg,No,10
"""
LATER = {"size": [-999, 1, 1], "load": ["2 kg", "3", "tbd"], "lift": ["SÍ", "NO.", "sí."]}
EXPECTED = [18, 5, 16]


def as_csv(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture(scope="module")
def model(api):
    model = api.train_file(TRAINING.encode(), target=" Y", missing_values="tbd", cv_folds="0")
    assert model["status"] == "ready"
    return model


def test_a_query_json_a_file_and_tensors_are_read_as_training_was(api, model):
    path = f"/models/{model['id']}/predict"
    records = [dict(zip(LATER, row, strict=True)) for row in zip(*LATER.values(), strict=True)]
    assert [api.predict(model, **record)["prediction"] for record in records] == approx(EXPECTED)
    assert api.predict(model, size=-999, load=2, lift="Sí")["prediction"] == approx(18)
    assert api.predict(model, SIZE=1, Load=3, lift="No")["prediction"] == approx(5)
    plain = [{"size": -999, "load": 2, "lift": "Sí"}]
    assert api.post(path, {"data": plain})["predictions"] == approx([18])
    assert api.post(path, {"data": LATER})["predictions"] == approx(EXPECTED)
    lines = api.http.post(path, content=as_csv(LATER)).text.splitlines()[1:]
    assert [float(line.split(",")[-1]) for line in lines] == approx(EXPECTED)
    inputs = [
        {
            "name": name,
            "datatype": "FP64" if name == "size" else "BYTES",
            "shape": [3],
            "data": cells,
        }
        for name, cells in LATER.items()
    ]
    answer = api.post(f"/v2/models/{model['id']}/infer", {"inputs": inputs})
    assert answer["outputs"][0]["data"] == approx(EXPECTED)


def test_rows_to_evaluate_are_read_as_training_was(api, model):
    path, rows = f"/models/{model['id']}/evaluate", LATER | {"y": EXPECTED}
    stored = api.post("/datasets", {"data": rows | {"load": [2, 3, None]}})
    for sent in (
        {"json": {"data": rows}},
        {"content": as_csv(rows)},
        {"json": {"dataset_id": stored["id"]}},
    ):
        found = ok(api.http.post(path, **sent))
        assert (found["rows"], found["rmse"]) == (3, approx(0, abs=1e-6))
    pounds = api.post("/datasets", {"data": rows | {"load": ["1 lb"] * 3}})
    refused(api.http.post(path, json={"dataset_id": pounds["id"]}), 422, "lb", "kg")


def test_a_stored_dataset_in_another_currency_is_not_evaluated(api):
    def table(sign):
        return {"price": [f"{sign}{n}" for n in (1, 2, 4)], "y": [2, 4, 8]}

    path = f"/models/{api.train(table('$'))['id']}/evaluate"
    dollars, euros = ({"dataset_id": api.post("/datasets", {"data": table(s)})["id"]} for s in "$€")
    assert api.post(path, dollars)["rmse"] == approx(0, abs=1e-6)
    refused(api.http.post(path, json=euros), 422, "$", "€")


def test_both_exports_read_as_training_did(api, model, postgres):
    kinds = {"size": "int", "load": "text", "lift": "text"}
    assert in_sqlite(sql_text(api, model, dialect="sqlite"), LATER, kinds) == approx(EXPECTED)
    url = postgres.url("postgres")
    assert in_postgres(url, sql_text(api, model), LATER, kinds) == approx(EXPECTED)
    export = api.get(f"/models/{model['id']}/export")
    assert export["readings"]["load"]["unit"] == "kg"
    assert by_the_manual(export, LATER | {"load": [2, 3, "tbd"]}) == approx(EXPECTED)
    pounds = LATER | {"load": ["2 lb"] * 3}
    assert in_sqlite(sql_text(api, model, dialect="sqlite"), pounds, kinds) == [None] * 3


def test_times_are_seconds_in_sql(api, postgres):
    model = api.train({"at": ["01:00", "02:00", "04:00"], "y": [1, 2, 4]})
    later, kinds = {"at": ["14:30"]}, {"at": "time"}
    assert in_sqlite(sql_text(api, model, dialect="sqlite"), later, kinds) == approx([14.5])
    assert in_postgres(postgres.url("postgres"), sql_text(api, model), later, kinds) == approx(
        [14.5]
    )


def test_an_option_is_refused_only_if_it_names_a_repeated_column(api):
    table = b"a,a,y\n1,5,2\n2,3,4\n3,9,6\n4,1,8\n"
    assert api.train_file(table)["features"] == ["a", "a_2"]
    first = api.train_file(table, features="a_1")
    assert first["coefficients"] == approx({"a": 2})
    assert api.http.post(f"/models/{first['id']}/predict", content=table).status_code == 200
    answer = api.http.post("/train", params={"target": "y", "log": "a"}, content=table)
    assert refused(answer, 422, "'a_1'", "'a_2'") == "duplicate_column"


@pytest.fixture(scope="module")
def predict(api):
    path = f"/models/{api.train(B)['id']}/predict"
    return lambda **sent: api.http.post(path, **sent)


@pytest.mark.parametrize(
    "body",
    [
        {"x": 3},
        {"instances": [{"x": 3}]},
        {"instances": [[3]]},
        {"instances": [3]},
        {"dataframe_records": [{"x": 3}]},
        {"dataframe_split": {"columns": ["x"], "data": [[3]]}},
        {"columns": ["x"], "index": [0], "data": [[3]]},
        {"x": {"0": 3}},
        {"data": {"0": {"x": 3}}},
    ],
)
def test_rows_to_predict_may_come_as_other_tools_send_them(predict, body):
    assert ok(predict(json=body))["predictions"] == approx([4])


def test_instances_need_no_content_type(predict):
    assert ok(predict(content='{"instances": [3]}'))["predictions"] == approx([4])


def test_a_key_that_is_repeated_or_an_option_in_a_record_is_refused(predict):
    assert refused(predict(content='{"data": [{"x": 3, "x": 4}]}'), 422, "'x'") == "repeated_key"
    refused(predict(json={"x": 3, "_interval": 0.9}), 422, "query")


@pytest.mark.parametrize(
    "body",
    [
        {"x": {"0": 1, "1": 2}, "y": {"0": 3, "1": 5}},
        {"columns": ["x", "y"], "data": [[1, 3], [2, 5]]},
    ],
)
def test_a_form_of_pandas_may_be_the_whole_body(api, body):
    assert api.post("/train", body, target="y", wait=100)["coefficients"] == approx({"x": 2})


def test_any_body_may_be_compressed(api, predict):
    def zipped(path, content, kind, encoding="gzip"):
        headers = {"Content-Encoding": encoding, "Content-Type": kind}
        return api.http.post(path, content=content, headers=headers)

    body = json.dumps({"data": B}).encode()
    form = (
        b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nx\n1\n2\n3\n4\n5\n\r\n--b--\r\n'
    )
    for content, kind in ((body, "application/json"), (form, "multipart/form-data; boundary=b")):
        halves = gzip.compress(content[:9]) + gzip.compress(content[9:])
        assert ok(zipped("/datasets", halves, kind))["rows"] == 5
    deflated = {"content": zlib.compress(body), "headers": {"Content-Encoding": "deflate"}}
    assert ok(predict(**deflated))["predictions"][2] == approx(4)
    refused(zipped("/datasets", body, "application/json", "br"), 415, "'br'")
    for broken in (body, gzip.compress(body)[:-9]):
        assert refused(zipped("/datasets", broken, "application/json"), 422) == "bad_encoding"
    bomb = gzip.compress(b" " * 2**20) * 130
    assert refused(zipped("/datasets", bomb, "application/json"), 413) == "too_large"


COLUMNS = [
    ["2024-01-01", "2024-01-02", "tbd"],
    ["01/02/2024", "03/04/2024", ""],
    ["1", "2", "12 approx"],
    ["1.5", "2,5", "inf"],
    ["$1", "€2", "$3"],
    ["1 kg", "2 lb", "3 kg"],
    ["59:30", "1:02:15", "NA"],
    ["20240131", "20240201", "99999999"],
    ["Yes", "yes", ""],
    ["", "", ""],
]


@pytest.mark.parametrize("seed", range(len(COLUMNS)))
def test_a_dataset_with_problems_never_fails_a_request(api, model, seed):
    chance = random.Random(seed)
    columns = [COLUMNS[seed], *chance.sample(COLUMNS, 3)]
    data = dict(zip(["size", "load", "lift", "date"], columns, strict=True)) | {"y": [1, 2, 4]}
    dataset = api.post("/datasets", {"data": data})
    assert len(api.get(f"/datasets/{dataset['id']}/rows")["rows"]) == 3
    named = {"dataset_id": dataset["id"]}
    answers = [
        api.http.post("/train", json=named | {"target": chance.choice(list(data))}),
        api.http.post(f"/models/{model['id']}/evaluate", json=named),
        api.http.post(f"/models/{model['id']}/predict", content=as_csv(data)),
    ]
    assert all(answer.status_code < 500 for answer in answers)
