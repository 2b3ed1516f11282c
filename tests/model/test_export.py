"""An export must give the service's own predictions, wherever it is run."""

import re
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import psycopg
import pytest
from psycopg import sql

from tests.harness.server import refused
from tests.harness.tables import B, outcomes

ODD = 'o\'dd "na`me" %s {0} \\ --'
LEVELS = ["it's", 'a "b"', "back\\", "\\'); DROP TABLE t; --", "two\nlines", "é😀", "%s {0}"]
KINDS = {"area": "float8", "rooms": "int", ODD: "text", "lift": "bool", "sold": "timestamp"}


def houses(seed, count, blanks):
    random = np.random.default_rng(seed)
    columns = {
        "area": random.uniform(30, 200, count).tolist(),
        "rooms": random.choice([-1, 2, 10], count).tolist(),
        ODD: random.choice(LEVELS, count).tolist(),
        "lift": (random.random(count) < 0.5).tolist(),
        "sold": [
            datetime(1969, 6, 1) + timedelta(milliseconds=ms)
            for ms in random.integers(0, 10**11, count).tolist()
        ],
    }
    for values in columns.values():
        for row in np.flatnonzero(random.random(count) < blanks):
            values[row] = None
    return columns


def as_json(columns):
    return {
        name: [v.isoformat() if isinstance(v, date) else v for v in values]
        for name, values in columns.items()
    }


def trained(api, columns, **options):
    count = len(next(iter(columns.values())))
    y = np.random.default_rng(1).uniform(100, 200, count).tolist()
    model = api.train({**as_json(columns), "y": y}, cv_folds=0, **options)
    assert model["status"] == "ready", model["error"]
    return model


def served(api, model, columns):
    return api.post(f"/models/{model['id']}/predict", {"data": as_json(columns)})["predictions"]


def in_sqlite(expression, columns, kinds):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({names})")
        rows = zip(*as_json(columns).values(), strict=True)
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(columns))})", rows)
        return [value for (value,) in database.execute(f"SELECT {expression} FROM t")]


def in_postgres(url, expression, columns, kinds):
    names = ", ".join(f"{sql.Identifier(n).as_string()} {kinds[n]}" for n in columns)
    # Settings under which a careless time or backslash would change its meaning.
    settings = "-c timezone=Asia/Kathmandu -c standard_conforming_strings=off -c jit=off"
    with psycopg.connect(url, options=settings) as database:
        database.execute(f"CREATE TEMPORARY TABLE t ({names})")
        with database.cursor().copy("COPY t FROM STDIN") as copy:
            for row in zip(*columns.values(), strict=True):
                copy.write_row(row)
        return [value for (value,) in database.execute(f"SELECT {expression} FROM t")]


def sql_text(api, model, **query):
    answer = api.http.get(f"/models/{model['id']}/export", params={"format": "sql", **query})
    assert answer.headers["content-type"].startswith("text/plain"), answer.text
    return answer.text


def by_the_manual(export, columns):
    manual = (Path(__file__).parents[2] / "docs/interop.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[-1], code := {})
    rows = zip(*columns.values(), strict=True)
    return [code["predict"](export, dict(zip(columns, row, strict=True))) for row in rows]


@pytest.fixture
def exported(request, api):
    """Predicts from a model's export. Postgres is the default dialect."""

    def predict(model, columns, kinds=KINDS):
        if request.param == "json":
            return by_the_manual(api.get(f"/models/{model['id']}/export"), columns)
        if request.param == "sqlite":
            return in_sqlite(sql_text(api, model, dialect="sqlite"), columns, kinds)
        url = request.getfixturevalue("postgres").url("postgres")
        return in_postgres(url, sql_text(api, model), columns, kinds)

    return predict


def through(*exports):
    return pytest.mark.parametrize("exported", exports, indirect=True)


every_export, both_databases = through("json", "sqlite", "postgres"), through("sqlite", "postgres")


def close(expected):
    return [value and pytest.approx(value, rel=1e-9) for value in expected]


@every_export
@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "quantile"])
def test_a_familys_export_predicts_as_the_service_does(api, exported, family):
    x, y = outcomes(family, 0)
    labels = family in ("binomial", "multinomial")
    data = {
        **{name: x[:, place].tolist() for place, name in enumerate(("score", "label", "odds"))},
        "kind": ["a", "b"] * 150,
        "y": [("no", "it's", "so")[int(code)] for code in y] if labels else y.tolist(),
    }
    model = api.train(data, family=family, exposure="odds" if family == "poisson" else None)
    rows = {name: values[:40] for name, values in data.items() if name != "y"}
    rows["kind"][0], rows["score"][1], rows["odds"][2] = "unseen", None, None
    rows["score"][3] = -1e4 if labels else 0
    expected = api.post(f"/models/{model['id']}/predict", {"data": rows})["predictions"]
    kinds = dict.fromkeys(rows, "float8") | {"kind": "text"}
    assert expected[0] is None
    assert exported(model, rows, kinds) == (
        expected if family == "multinomial" else close(expected)
    )


@every_export
@pytest.mark.parametrize("blanks", [0, 0.1], ids=["trained whole", "trained with blanks"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": []},
        {"fit_intercept": False},
        {"log": ["area", "y"], "polynomial": {"area": 3, "sold": 2}},
        {"categorical": ["rooms"], "date_parts": {"sold": ["month", "weekday", "hour"]}},
        {"interactions": [["area", "rooms"], [ODD, "sold"], ["area", ODD, "lift"]]},
        {"categorical": ["rooms"], "interactions": [[ODD, "lift", "rooms"]]},
        {"penalty": {"strength": 1, "l1_ratio": 1}},
        {"splines": ["area", "sold"], "log": ["area"], "interactions": [["area", "sold"]]},
        {"pooled": [ODD, "rooms"], "splines": ["area"], "interactions": [["area", ODD, "lift"]]},
        {"interactions": [["hour(sold)", "lift"]], "no_trend": ["sold"], "blank_marks": ["area"]},
    ],
    ids=lambda options: "+".join(options),
)
def test_an_export_predicts_as_the_service_does(api, exported, options, blanks):
    model, new = trained(api, houses(0, 400, blanks), **options), houses(2, 60, 0.2)
    expected = served(api, model, new)
    assert None not in expected
    assert exported(model, new) == close(expected)


@every_export
def test_a_row_that_the_service_refuses_has_no_prediction(api, exported):
    known = houses(0, 200, 0)
    known["sold"] = [sold.replace(hour=sold.hour % 2) for sold in known["sold"]]
    options = {"categorical": ["rooms"], "date_parts": {"sold": ["hour"]}, "log": ["area", "y"]}
    model = trained(api, known, missing="error", interactions=[[ODD, "lift"]], **options)
    faults = [(ODD, "new"), (ODD, "its"), ("rooms", 3)]
    faults += [("area", 0.0), ("area", -1.0), *((name, None) for name in known)]
    new = {name: values[: len(faults) + 1] for name, values in known.items()}
    for row, (name, value) in enumerate(faults):
        new[name][row] = value
    expected = served(api, model, new)
    assert [value is None for value in expected] == [True] * len(faults) + [False]
    assert exported(model, new) == close(expected)


@every_export
def test_new_levels_of_pools_and_of_date_parts_are_the_average(api, exported):
    known = houses(0, 2400, 0) | {ODD: [f"shop {row // 2}" for row in range(2400)]}
    known["sold"] = [sold.replace(hour=sold.hour % 2) for sold in known["sold"]]
    y = [row // 2 % 7 + known["area"][row] / 30 - 1 + row % 3 for row in range(2400)]
    options = {"pooled": [ODD, "rooms"], "interactions": [["hour(sold)", "area"]]}
    model = api.train(as_json(known) | {"y": y}, non_negative=True, **options)
    new = houses(1, 6, 0) | {ODD: ["shop 3", "new", None] * 2, "rooms": [2, 3] * 3}
    new["area"][0] = -1e4
    expected = served(api, model, new)
    assert expected[0] == 0 < min(expected[1:])
    assert exported(model, new) == close(expected)


@every_export
@pytest.mark.parametrize("pooled", [[], ["town"]])
def test_an_accent_that_is_typed_apart_is_the_same_level(api, exported, pooled):
    data = {"town": ["Köln", "Bonn"] * 10, "y": [1, 5, 1.1, 5.1] * 5}
    model, rows = api.train(data, pooled=pooled), {"town": ["Ko\u0308ln", "Köln"]}
    assert exported(model, rows, {"town": "text"}) == pytest.approx([1.05, 1.05], abs=0.01)


@both_databases
def test_a_date_that_could_have_the_day_or_the_month_first_is_null(api, exported):
    model = api.train({"sold": ["2024-01-01", "2024-01-02", "2024-01-04"], "y": [0, 1, 3]})
    rows = {"sold": ["01/05/2024", "2024-01-05"]}
    assert exported(model, rows, {"sold": "text"}) == close([None, 4])


@every_export
def test_a_category_with_one_level_and_no_term_still_refuses_another(api, exported):
    model = api.train({**B, "kind": ["a"] * 5}, features=["x", "kind"])
    new = {"x": [1, 1], "kind": ["a", "b"]}
    assert exported(model, new, {"x": "int", "kind": "text"}) == close([2.8, None])


@every_export
def test_a_term_that_others_determine_adds_nothing(api, exported):
    model = api.train({**B, "z": [2 * x for x in B["x"]]}, features=["x", "z"])
    assert exported(model, {"x": [10], "z": [0]}, {"x": "int", "z": "int"}) == close([8.2])


@both_databases
def test_thousands_of_terms_and_levels_fit_in_one_expression(api, exported):
    random = np.random.default_rng(0)
    columns = {f"x{n}": random.normal(size=24).round(2).tolist() for n in range(1100)}
    wide = trained(api, columns, penalty={"strength": 1}, max_iterations=5)
    kinds = dict.fromkeys(columns, "numeric")
    assert exported(wide, columns, kinds) == close(served(api, wide, columns))

    towns = [f"town {n}" for n in range(2100)]
    long = trained(api, {"town": towns * 2}, features=["town"], max_iterations=1, scaling="none")
    new = {"town": [*towns[::99], towns[-1], None, "elsewhere"]}
    assert exported(long, new, {"town": "text"}) == close(served(api, long, new))


@both_databases
def test_columns_of_text_are_read_as_the_service_reads_them(api, exported):
    model = trained(api, houses(0, 400, 0.1), date_parts={"sold": ["hour", "weekday"]})
    new = {
        "area": ["55.5", "1e2", None],
        "rooms": ["2", " 10 ", "-1"],
        ODD: [" it's\t", "", "é😀"],
        "lift": ["TRUE", "False", " "],
        "sold": ["1970-03-01T23:30:00-02:00", "1971-01-01", ""],
    }
    assert exported(model, new, dict.fromkeys(new, "text")) == close(served(api, model, new))


@through("postgres")
@pytest.mark.parametrize(
    ("kind", "sold"),
    [("date", date(1970, 5, 1)), ("timestamptz", datetime.fromisoformat("1970-05-01T22:10-03:00"))],
)
def test_a_date_does_not_take_the_sessions_zone(api, exported, kind, sold):
    model = trained(api, {"sold": houses(0, 400, 0)["sold"]}, date_parts={"sold": ["hour"]})
    new = {"sold": [sold, None]}
    assert exported(model, new, {"sold": kind}) == close(served(api, model, new))


@both_databases
def test_a_logged_target_that_overflows_is_null(api, exported):
    model = api.train({"x": [0, 1, 2], "y": [1, 10, 100]}, log=["y"])
    assert exported(model, {"x": [3, 400, -400]}, {"x": "int"}) == close([1000, None, None])


@through("sqlite")
def test_sqlite_makes_no_number_or_date_of_junk(api, exported):
    model = trained(api, {name: houses(0, 50, 0)[name] for name in ("area", "sold")})
    new = {"area": ["lots", 50, 50], "sold": ["1970-01-01", 2440588, "now"]}
    assert exported(model, new) == [None] * 3


@through("sqlite")
def test_sqlite_does_not_take_an_absent_column_for_text(api, exported):
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        exported(api.train(B), {"other": [1]})


@pytest.mark.parametrize(
    ("dialect", "names"), [("sqlite", ["a", "A"]), ("postgres", ["a" * 63 + "b", "a" * 63 + "c"])]
)
def test_names_that_a_database_would_confuse_are_refused(api, dialect, names):
    model = api.train({names[0]: B["x"], names[1]: [3, 1, 4, 1, 5], "y": B["y"]})
    answer = api.http.get(f"/models/{model['id']}/export?format=sql&dialect={dialect}")
    assert refused(answer, 422, *names) == "unexportable_name"


@pytest.mark.parametrize("query", ["format=onnx", "dialect=mysql", "fromat=sql"])
def test_an_unknown_format_is_refused(api, query):
    answer = api.http.get(f"/models/{api.train(B)['id']}/export?{query}")
    assert refused(answer, 422, query.partition("=")[0]) == "invalid_request"
