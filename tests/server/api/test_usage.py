import secrets

from prometheus_client import CollectorRegistry, generate_latest

from gradserve.model.findings import Findings
from gradserve.server.api.usage import MOST_NAMES, counting


def test_each_row_is_counted_once_for_its_name_however_it_is_asked_for(api):
    name = f"usage-{secrets.token_hex(4)}"
    data = {
        "a": [1, 2, 3, 4, 5, 6],
        "b": [2, 1, 4, 3, 6, 7],
        "c": [*"uvuvuv"],
        "y": [1, 3, 2, 5, 4, 7],
    }
    path = f"/models/{api.train(data, name=name)['id']}/predict"
    for query in ("a=1&b=1&c=u", "a=9&b=9&c=u", "a=1&b=1&c=new", "a=&b=&c=u&_interval=0.9"):
        api.http.get(f"{path}?{query}")
    api.post(path, {"data": {"a": [1, None, 9], "b": [1, 1, None], "c": ["u", "u", "new"]}})
    api.http.post(f"/models/{name}/predict", content="a,b,c\n1,1,u\n1,0,u\n")
    inputs = [("a", "FP64", 1), ("b", "FP64", 1), ("c", "BYTES", "u")]
    tensors = [{"name": n, "datatype": kind, "shape": [1], "data": [v]} for n, kind, v in inputs]
    api.post(f"/v2/models/{name}/infer", {"inputs": tensors})
    api.post(f"/models/{name}/evaluate", {"data": data})  # these are no predictions
    assert {k: v for k, v in api.metrics().items() if name in k and "_total" in k} == {
        f'gradserve_predictions_total{{model="{name}"}}': 10,
        f'gradserve_unusual_predictions_total{{input="blank",model="{name}"}}': 3,
        f'gradserve_unusual_predictions_total{{input="unseen",model="{name}"}}': 2,
        f'gradserve_unusual_predictions_total{{input="out_of_range",model="{name}"}}': 3,
    }


def test_the_labels_are_bounded():
    count = counting(registry := CollectorRegistry())
    for number in range(MOST_NAMES + 50):
        count(f"name-{number}", 1, Findings())
    assert generate_latest(registry).count(b"\ngradserve_predictions_total") == MOST_NAMES + 1
    assert registry.get_sample_value("gradserve_predictions_total", {"model": "(other)"}) == 50
