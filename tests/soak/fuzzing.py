"""Schemathesis on the server's own OpenAPI document."""

import math
import random
from collections import Counter
from itertools import islice

import hypothesis
import requests
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks

from tests.harness.server import Server, eventually

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
VARIANTS = 12
TABLE = {
    "x": [1, 2, 3, 4, 5, 6, 7, 9],
    "kind": list("abababba"),
    "day": [f"2024-0{month}-1{month % 3}" for month in range(1, 9)],
    "y": [2, 4, 5, 4, 5, 9, 8, 12],
}
ROW = {name: column[0] for name, column in TABLE.items()}


def fuzz(folder, database_url, count, seed):
    """`count` different requests, from draws that are half valid by the document and half not."""
    with (
        Server(folder, database_url=database_url, job_seconds=10) as server,
        requests.Session() as session,
    ):
        session.trust_env = False
        schema = schemathesis.openapi.from_dict(server.get("/openapi.json"))
        operations = [result.ok() for result in schema.get_all_operations()]
        known = [
            server.train(TABLE, name="example"),
            server.train(TABLE, features=["x"], name="plain"),
            server.train(TABLE, features=["x"], learning_rate=50),
            server.train(TABLE, penalty={"strength": 0.1}, log=["y"]),
        ]
        chance, statuses, faults = random.Random(f"{seed}-{bool(database_url)}"), Counter(), {}
        sent, drawn = set(), 0
        share = min(math.ceil(count / len(operations) / VARIANTS) + 1, 50)
        while (left := count - statuses.total()) > 0:
            cases = list(_cases(operations, share, chance))
            drawn += len(cases)
            chance.shuffle(cases)
            for case in islice(_variants(cases, server, known, chance, sent), left):
                answer = case.call(server.url, session, timeout=120, allow_redirects=False)
                statuses[answer.status_code] += 1
                try:
                    case.validate_response(answer, checks=CHECKS)
                except FailureGroup as failure:
                    faults[case.operation.label, answer.status_code] = str(failure)
        eventually(lambda: not server.get("/models", status="queued")["items"], 600, pause=0.5)
        assert not faults, "\n\n".join(faults.values())
        assert not server.logged("job crashed"), server.logged("job crashed")[0]["exception"]
        assert not server.logged("process ended")
        return {"requests": len(sent), "draws": drawn, "by status": dict(sorted(statuses.items()))}


def _cases(operations, share, chance):
    for operation in operations:
        for mode in GenerationMode:
            yield from _drawn(operation.as_strategy(mode), share, chance.getrandbits(32))


def _variants(cases, server, known, chance, sent):
    """Drawing a case costs ten times what sending it does, so each is aimed in several ways."""
    for drawn in cases:
        times = VARIANTS * (4 if drawn.path == "/train" else 1)  # it has by far the most options
        for _ in range(1 if drawn.method == "DELETE" else times):
            case = drawn.operation.Case(
                path_parameters=dict(drawn.path_parameters),
                query=dict(drawn.query),
                headers=drawn.headers,
                body=drawn.body,
                media_type=drawn.media_type,
            )
            _aim(case, server, known, chance)
            parts = (
                case.method,
                case.path,
                case.path_parameters,
                case.query,
                case.body,
                case.headers,
            )
            if (mark := hash(ascii(parts))) not in sent:
                sent.add(mark)
                yield case


def _drawn(strategy, count, seed):
    cases = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def draw(case):
        cases.append(case)

    try:
        draw()
    except (hypothesis.errors.Unsatisfiable, schemathesis.core.control.SkipTest):
        return []  # an operation with no input has no invalid one
    return cases


def _aim(case, server, known, chance):
    """Give most requests real ids and columns, or they would all end at a 404 or a 422."""
    if "wait" in case.query and chance.random() < 0.5:
        case.query["wait"] = 1
    if chance.random() < 0.15:
        return
    model = server.train(TABLE) if case.method == "DELETE" else chance.choice(known)
    real = {"id": model["dataset_id" if case.path.startswith("/datasets") else "id"]}
    real |= {"name": chance.choice(["example", "plain"]), "version": "1"}
    case.path_parameters = {k: real.get(k, value) for k, value in case.path_parameters.items()}
    if chance.random() < 0.3:
        return
    case.query = _few(case.query, chance)
    if case.path.endswith("/predict") and case.method == "GET":
        case.query = ROW | case.query
    if case.media_type == "application/json" and isinstance(case.body, dict):
        case.body = _valid_body(case.path, model) | _few(case.body, chance)


def _few(values, chance):
    """Among many random options, one is nearly always refused before the others are looked at."""
    return dict(chance.sample(list(values.items()), min(len(values), chance.randint(0, 2))))


def _valid_body(path, model):
    if path == "/train":
        return {"dataset_id": model["dataset_id"], "target": "y"}
    if path.endswith("/infer"):
        return {"inputs": [{"name": "x", "shape": [1], "datatype": "FP64", "data": [1]}]}
    return {"version": 1} if path.startswith("/names") else {"data": TABLE}
