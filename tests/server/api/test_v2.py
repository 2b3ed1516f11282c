import gzip
import json
import secrets

import numpy as np
import pytest
import tritonclient.http as triton
from hypothesis import given, settings
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.harness.server import ok
from tests.harness.tables import B

# y = 1 + 2a + 3b
PLANE = {"a": [0, 1, 0, 1, 2], "b": [0, 0, 1, 1, 4], "y": [1, 3, 4, 6, 17]}
# y = 10 + x, and 5 more in Köln, 2 more with a lift, and 1 more each day.
MIXED = {
    "x": [0, 1, 0, 0, 0, 2],
    "town": ["Bonn", "Bonn", "Köln", "Bonn", "Bonn", "Köln"],
    "lift": [False, False, False, True, False, True],
    "day": ["2024-01-01"] * 4 + ["2024-01-02", "2024-01-03"],
    "y": [10, 11, 15, 12, 11, 21],
}

both_forms = pytest.mark.parametrize("binary", [True, False], ids=["binary", "JSON"])


@pytest.fixture(scope="module")
def client(api):
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as client:
        yield client


@pytest.fixture(scope="module")
def plane(api):
    return api.train(PLANE)["id"]


@pytest.fixture(scope="module")
def mixed(api):
    return api.train(MIXED)["id"]


def inputs(binary=True, **arrays):
    tensors = []
    for name, values in arrays.items():
        array = np.asarray(values)
        array = array.astype(object) if array.dtype.kind == "U" else array
        tensor = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
        tensors.append(tensor.set_data_from_numpy(array, binary))
    return tensors


def predicted(result, name="prediction"):
    return pytest.approx(result.as_numpy(name).tolist(), nan_ok=True)


def note_codes(result):
    return [note["code"] for note in json.loads(result.get_response()["parameters"]["notes"])]


def tensor(**changes):
    return {"name": "x", "datatype": "FP64", "shape": [1, 2], "data": [1, 1]} | changes


def posted(api, model, request, tail=None, **headers):
    head = json.dumps(request).encode()
    if tail is not None:
        headers.setdefault("Inference-Header-Content-Length", str(len(head)))
    return api.http.post(f"/v2/models/{model}/infer", content=head + (tail or b""), headers=headers)


def error_of(answer, status=422):
    assert (answer.status_code, list(answer.json())) == (status, ["error"]), answer.text
    return answer.json()["error"]


def test_the_server_reports_its_health(api, client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert api.get("/v2/health/ready") == {"ready": True}
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]


def test_only_a_trained_model_is_ready(api, client, plane):
    assert api.get(f"/v2/models/{plane}/ready") == {"name": plane, "ready": True}
    assert not client.is_model_ready("no-such-model")
    assert not client.is_model_ready(api.train(B, learning_rate=100)["id"])


def test_metadata_has_an_input_for_each_feature(client, mixed):
    metadata = client.get_model_metadata(mixed)
    types = {given["name"]: given["datatype"] for given in metadata["inputs"]}
    assert types == {"x": "FP64", "town": "BYTES", "lift": "BYTES", "day": "BYTES"}
    assert metadata["outputs"] == [{"name": "prediction", "datatype": "FP64", "shape": [-1]}]


def test_a_name_is_its_live_version_unless_one_is_given(api, client):
    name = f"v2-{secrets.token_hex(4)}"
    for slope in (1, 2):
        api.train({"x": [0, 1, 2], "y": [0, slope, 2 * slope]}, name=name)
    live = client.infer(name, inputs(x=[5.0]))
    assert (predicted(live), live.get_response()["model_version"]) == ([10], "2")
    assert predicted(client.infer(name, inputs(x=[5.0]), model_version="1")) == [5]
    assert client.get_model_metadata(name, "1")["versions"] == ["1", "2"]
    assert [client.is_model_ready(name, version) for version in "123"] == [True, True, False]


@both_forms
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i1", "u2"])
def test_a_matrix_is_read_in_the_order_of_the_features(client, plane, binary, dtype):
    rows = np.array([[1, 0], [0, 1], [2, 4]], dtype)
    assert predicted(client.infer(plane, inputs(binary, rows=rows))) == [3, 4, 17]


@both_forms
def test_inputs_match_by_name_and_others_are_ignored(client, plane, binary):
    result = client.infer(plane, inputs(binary, b=[[1.0], [0.0]], more=["?"], a=[0, 1]))
    assert predicted(result) == [4, 3]


@both_forms
def test_categories_booleans_and_dates_are_read(client, mixed, binary):
    row = {"x": [1.0], "town": ["Köln"], "lift": [True], "day": ["2024-01-02"]}
    assert predicted(client.infer(mixed, inputs(binary, **row))) == [19]


def test_numbers_that_are_categories_are_not_multiplied(api, client):
    model = api.train({"k": [1, 1, 2, 2, 3, 3], "y": [5, 5, 9, 9, 6, 6]}, categorical=["k"])["id"]
    assert predicted(client.infer(model, inputs(x=[[2.0], [3.0], [4.0]]))) == [9, 6, np.nan]


def test_a_model_of_the_mean_answers_for_each_row(api, client):
    assert predicted(client.infer(api.train(B, features=[])["id"], inputs(x=[7, 8]))) == [4, 4]


def test_nan_is_a_blank(client, plane):
    result = client.infer(plane, inputs(x=[[np.nan, 1.0]]))
    assert (predicted(result), note_codes(result)) == ([1 + 2 * 0.8 + 3], ["blanks_filled"])


@both_forms
def test_an_unseen_category_leaves_its_row_without_a_prediction(client, mixed, binary):
    rows = {"x": [0, 0], "town": ["Bonn", "Ulm"], "lift": [False] * 2, "day": ["2024-01-01"] * 2}
    wanted = [triton.InferRequestedOutput("prediction", binary_data=binary)]
    result = client.infer(mixed, inputs(**rows), outputs=wanted)
    assert (predicted(result), note_codes(result)) == ([10, np.nan], ["unseen_category"])
    assert ("data" in result.get_output("prediction")) != binary
    averaged = client.infer(mixed, inputs(**rows), parameters={"_unseen": "average"})
    assert predicted(averaged) == [10, 10 + 5 / 3]
    with pytest.raises(InferenceServerException, match="Ulm"):
        client.infer(mixed, inputs(**{name: values[1:] for name, values in rows.items()}))


def test_an_interval_adds_two_outputs(api, client):
    result = client.infer(api.train(B)["id"], inputs(x=[3.0]), parameters={"_interval": 0.95})
    margin = 3.182446305 * (0.8 * (1 + 1 / 5)) ** 0.5  # t on 3 degrees of freedom
    assert (predicted(result, "lower"), predicted(result, "upper")) == ([4 - margin], [4 + margin])


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_a_request_may_be_compressed(client, plane, algorithm):
    result = client.infer(plane, inputs(x=[[1.0, 1.0]]), request_compression_algorithm=algorithm)
    assert predicted(result) == [6]


def test_a_matrix_too_large_to_hold_in_memory_as_it_arrives_is_scored(client, plane):
    rows = np.random.default_rng(0).uniform(size=(600_000, 2))
    result = client.infer(plane, inputs(x=rows)).as_numpy("prediction")
    np.testing.assert_allclose(result, 1 + rows @ [2, 3], rtol=1e-9)


def test_json_may_be_nested_and_may_hold_what_other_clients_add(api, plane):
    given = tensor(shape=[2, 2], data=[[1, 1], [None, 0]], parameters={"content_type": "np"})
    answer = ok(posted(api, plane, {"id": "7", "model_name": plane, "inputs": [given]}))
    assert (answer["id"], answer["model_name"]) == ("7", plane)
    assert answer["outputs"] == [
        {"name": "prediction", "datatype": "FP64", "shape": [2], "data": pytest.approx([6, 2.6])}
    ]


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_json_floats_are_read_to_the_last_digit(api, plane, nested):
    rows = np.random.default_rng(0).lognormal(0, 8, (300, 2))
    as_json = tensor(shape=[300, 2], data=(rows if nested else rows.ravel()).tolist())
    as_bytes = binary_tensor(rows.nbytes, shape=[300, 2])
    expected = ok(posted(api, plane, {"inputs": [as_bytes]}, rows.tobytes()))
    assert ok(posted(api, plane, {"inputs": [as_json]})) == expected


@pytest.mark.parametrize("key", ["data", "name", "inputs"])
def test_a_repeated_key_is_refused(api, plane, key):
    text = json.dumps({"inputs": [tensor()]})
    twice = text[:-1] + ', "inputs": 1}' if key == "inputs" else text[:-3] + f', "{key}": 1}}]}}'
    assert "twice" in error_of(api.http.post(f"/v2/models/{plane}/infer", content=twice))


def binary_tensor(size, **changes):
    return tensor(data=None, parameters={"binary_data_size": size}, **changes)


@pytest.mark.parametrize(
    ("tensors", "tail", "words"),
    [
        ([], None, "inputs"),
        ([tensor(datatype="BF16")], None, "datatype"),
        ([tensor(shape=[-1, 2])], None, "shape"),
        ([tensor(shape=[10**12, 0], data=[])], None, "empty"),
        ([tensor(shape=[2, 2])], None, "2 values"),
        ([tensor(shape=[1, 3], data=[1, 2, 3])], None, "needs 2"),
        ([tensor(shape=[2, 2], data=[[1], [2, 3, 4]])], None, "nested"),
        ([tensor(data=[1, [2]])], None, "nested"),
        ([tensor(shape=[2, 2], data=[[1, 2], [[3], 4]])], None, "nested"),
        ([tensor(data=7)], None, "a list"),
        ([tensor(data=[1, True])], None, "'true'"),
        ([tensor(data=[1, "many"])], None, "'many'"),
        ([tensor(data=None)], None, "either data"),
        ([tensor(name="a", shape=[2])], None, "lacks 'b'"),
        ([tensor(name="a"), tensor(name="b")], None, "[N, 1]"),
        ([tensor(name="a", shape=[2]), tensor(name="b", shape=[1], data=[1])], None, "1 values"),
        ([tensor(), tensor()], None, "twice"),
        ([binary_tensor(16)], bytes(8), "ends sooner"),
        ([binary_tensor(2**62)], bytes(8), "ends sooner"),
        ([binary_tensor(16)], bytes(17), "goes on"),
        ([binary_tensor(15)], bytes(15), "whole number"),
        ([binary_tensor(16)], np.array([1, np.inf]).tobytes(), "infinity"),
        ([binary_tensor(5, datatype="BYTES")], b"\x09\0\0\0a", "middle of value 1"),
        ([binary_tensor(5, datatype="BYTES")], b"\x01\0\0\0\xff", "UTF-8"),
    ],
)
def test_a_bad_tensor_is_refused_with_its_cause(api, plane, tensors, tail, words):
    assert words in error_of(posted(api, plane, {"inputs": tensors}, tail))


@pytest.mark.parametrize(
    ("more", "headers", "status", "words"),
    [
        ({"outputs": [{"name": "score"}]}, {}, 422, "'score'"),
        ({"parameters": {"_intervall": 0.9}}, {}, 422, "_intervall"),
        ({"parameters": {"_explain": True}}, {}, 422, "_explain"),
        ({"inputs": [tensor(shape=[10**9, 2])]}, {}, 413, "fewer rows"),
        ({}, {"Inference-Header-Content-Length": "-1"}, 422, "count of bytes"),
        ({}, {"Content-Encoding": "gzip"}, 422, "not valid gzip"),
        ({}, {"Content-Encoding": "br"}, 415, "'br'"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(api, plane, more, headers, status, words):
    assert words in error_of(posted(api, plane, {"inputs": [tensor()]} | more, **headers), status)


def test_a_body_that_expands_past_the_limit_is_refused(api, plane):
    body, headers = gzip.compress(bytes(2**27 + 1), 1), {"Content-Encoding": "gzip"}
    answer = api.http.post(f"/v2/models/{plane}/infer", content=body, headers=headers)
    assert "fewer rows" in error_of(answer, 413)


def test_an_unknown_model_is_an_error_that_the_client_can_read(client):
    with pytest.raises(InferenceServerException, match="no model 'absent'"):
        client.infer("absent", inputs(x=[1.0]))


CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)


@settings(deadline=None, max_examples=200)
@given(st.data())
def test_no_cells_or_bytes_make_a_server_error(api, plane, mixed, data):
    model, names = data.draw(st.sampled_from([(plane, "ab"), (mixed, list(MIXED)[:-1])]))
    tensors, tail = [], b""
    for name in names:
        datatype, size = data.draw(
            st.sampled_from([("FP64", 8), ("FP32", 4), ("FP16", 2), ("UINT64", 8), ("BOOL", 1)])
        )
        if data.draw(st.booleans()):
            tensors.append(binary_tensor(2 * size, name=name, shape=[2], datatype=datatype))
            tail += data.draw(st.binary(min_size=2 * size, max_size=2 * size))
        else:
            cells = data.draw(st.lists(CELLS, min_size=2, max_size=2))
            tensors.append(tensor(name=name, shape=[2], datatype=datatype, data=cells))
    assert posted(api, model, {"inputs": tensors}, tail).status_code in (200, 422)
