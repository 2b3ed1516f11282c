"""One-row predictions ahead of the router, which alone would take longer than they do."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from gradserve.errors import Problem
from gradserve.model.prediction import Predictor
from gradserve.server.api.fields import parse_query
from gradserve.server.api.predictions import to_json
from gradserve.server.api.usage import reporting
from gradserve.service.registry.cache import ModelCache
from gradserve.service.serving.requests import predict_record

ROUTE = "/models/{id}/predict"
_PATH = re.compile(r"/models/([^/]+)/predict")
_OPTION = re.compile(rb"&(_|%5[fF])")


def with_shortcut(app: ASGIApp, cache: ModelCache) -> ASGIApp:
    """Whatever needs the database, has options or is refused goes on to the ordinary handler."""

    def answer(scope: Scope) -> bytes | None:
        if scope.get("method") != "GET" or not (path := _PATH.fullmatch(scope["path"])):
            return None
        query = scope["query_string"]
        if _OPTION.search(b"&" + query) or not (ready := cache.at_hand(path[1])):
            return None
        scope["route_path"], report = ROUTE, reporting(scope, ready.model)
        try:
            answer = predict_record(Predictor(ready.fitted), parse_query(query), report)
        except Problem:
            return None
        return to_json(answer | {"model_id": ready.model.id})

    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        if (body := answer(scope)) is None:
            return await app(scope, receive, send)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    return shortcut
