"""Small predictions are answered ahead of the application, so HTTP's corners are tried on them."""

import http.client
import json
import socket
import time

import pytest


@pytest.fixture(scope="module")
def path(api):
    model = api.train({"x": [0, 1, 2], "y": [1, 3, 5]})
    api.predict(model, x=0)  # which puts it at hand
    return f"/models/{model['id']}/predict"


@pytest.fixture
def connection(api):
    with socket.create_connection(("127.0.0.1", api.port), 30) as opened:
        yield opened


def get(target, *headers, version="1.1"):
    return "\r\n".join(
        [f"GET {target} HTTP/{version}", "Host: localhost", *headers, "", ""]
    ).encode()


def post(target, body, *headers):
    about = "Content-Type: application/json", f"Content-Length: {len(body)}"
    return get(target, *about, *headers).replace(b"GET", b"POST", 1) + body


def answers(connection, count):
    with connection.makefile("rb") as stream:
        for _ in range(count):
            status, headers = int(stream.readline().split()[1]), http.client.parse_headers(stream)
            yield status, headers, json.loads(stream.read(int(headers["content-length"])))


def test_pipelined_requests_are_answered_in_order_among_others(path, connection):
    def request(x):
        if x % 100 == 50:
            return get("/ready")
        return post(path, b'{"x": %d}' % x) if x % 2 else get(f"{path}?x={x}")

    connection.sendall(b"".join(map(request, range(1200))))
    for x, (status, _, answer) in enumerate(answers(connection, 1200)):
        assert status == 200
        if x % 100 != 50:
            [found] = answer.get("predictions") or [answer["prediction"]]
            assert found == pytest.approx(1 + 2 * x)


def test_a_body_may_come_after_its_head_and_in_parts(path, connection):
    request = post(path, b'{"data": [{"x": 2}]}')
    for part in (request[:-20], request[-20:-5], request[-5:]):
        connection.sendall(part)
        time.sleep(0.02)
    [(_, _, answer)] = answers(connection, 1)
    assert answer["predictions"] == pytest.approx([5])


def test_a_client_that_expects_to_be_told_to_go_on_is_told(path, connection):
    connection.sendall(post(path, b'{"x": 2}', "Expect: 100-continue")[:-8])
    assert connection.recv(100).startswith(b"HTTP/1.1 100")


@pytest.mark.parametrize("how", [{"version": "1.0"}, {}], ids=["HTTP/1.0", "asked"])
def test_a_connection_that_is_not_kept_alive_is_closed(path, connection, how):
    connection.sendall(get(f"{path}?x=1", *[] if how else ["Connection: close"], **how))
    [(status, headers, _)] = answers(connection, 1)
    assert (status, headers["connection"], connection.recv(1)) == (200, "close", b"")


@pytest.mark.parametrize("query", ["x=1", "x=many"])
def test_the_answer_is_the_handlers_with_the_same_headers(path, connection, query):
    own = "X-Request-Id: same"
    connection.sendall(get(f"{path}?{query}", own))
    connection.sendall(get(f"{path}?{query}", own, "Transfer-Encoding: chunked") + b"0\r\n\r\n")
    first, second = (
        (status, dict(headers) | {"date": bool(headers["date"])}, answer)
        for status, headers, answer in answers(connection, 2)
    )
    assert first == second


def test_a_foreign_host_is_refused(path, connection):
    connection.sendall(get(f"{path}?x=1").replace(b"localhost", b"example.org"))
    [(status, _, answer)] = answers(connection, 1)
    assert (status, answer["code"]) == (403, "foreign_host")
