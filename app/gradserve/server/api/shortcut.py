"""Small predictions ahead of the router and the threads, which would take longer than they do."""

import re
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from gradserve.errors import Problem
from gradserve.model.prediction import DEFAULTS, Predictor
from gradserve.schemas.predictions import PredictOptions
from gradserve.server.api.fields import parse_query, take_options
from gradserve.server.api.predictions import answer_json, answer_record
from gradserve.server.api.problems import problem_response
from gradserve.service.registry.cache import ModelCache

ROUTE = "/models/{id}/predict"
SMALL_BODY = 4096  # bytes
FEW_TERMS = 300  # an interval takes their square in multiplications

_PATH = re.compile(r"/models/([^/]+)/predict")
_OPTIONS = [field.alias or "" for field in PredictOptions.model_fields.values()]
_JSON = (b"content-type", b"application/json")


def with_shortcut(app: ASGIApp, cache: ModelCache) -> ASGIApp:
    """Whatever needs the database or is large goes to the handler, which has the same functions."""

    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope.get("method"), _PATH.fullmatch(scope.get("path", ""))
        small = path and (method == "GET" or (method == "POST" and _is_small_json(scope)))
        if not (path and small and (ready := cache.at_hand(path[1]))):
            return await app(scope, receive, send)
        scope["route_path"] = ROUTE
        try:
            fields = parse_query(scope["query_string"])
            given = tuple((name, fields.pop(name)) for name in _OPTIONS if name in fields)
            options = _options(given) if given else DEFAULTS
            if options.interval or options.explain:
                ready = (
                    cache.whole_at_hand(ready) if len(ready.fitted.slopes) <= FEW_TERMS else None
                )
                if ready is None:
                    return await app(scope, receive, send)
            predictor = Predictor(ready.fitted, options)
            if method == "GET":
                body = answer_record(scope, ready.model, predictor, fields)
            elif (text := await _body(receive)) is not None:
                body = answer_json(scope, ready.model, predictor, fields, text)
            else:
                return None
        except Problem as problem:
            return await problem_response(scope["path"], problem)(scope, receive, send)
        headers = [_JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    return shortcut


@lru_cache(64)
def _options(given: tuple[tuple[str, str], ...]) -> PredictOptions:
    return take_options(PredictOptions, dict(given))


def _is_small_json(scope: Scope) -> bool:
    headers = dict(scope["headers"])
    length = int(headers.get(b"content-length", 0))
    plain = headers.get(_JSON[0]) == _JSON[1] and b"content-encoding" not in headers
    return plain and 0 < length <= SMALL_BODY


async def _body(receive: Receive) -> bytes | None:
    """None if the client has gone."""
    chunks: list[bytes] = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message["body"])
        if not message.get("more_body"):
            return b"".join(chunks)
    return None
