"""Small predictions with no task, router or thread, which would take longer than they do."""

import re
import time
from dataclasses import dataclass
from functools import lru_cache

from starlette.types import Scope

from gradserve.errors import Problem
from gradserve.model.prediction import DEFAULTS, Predictor
from gradserve.schemas.predictions import PredictOptions
from gradserve.server.api.access import Check
from gradserve.server.api.fields import parse_query, take_options
from gradserve.server.api.monitoring import Monitor, request_id_of, usual_headers
from gradserve.server.api.predictions import answer_json, answer_record
from gradserve.server.api.problems import problem_response
from gradserve.service.registry.cache import ModelCache

ROUTE = "/models/{id}/predict"
SMALL_BODY = 4096  # bytes
FEW_TERMS = 300  # an interval takes their square in multiplications

_PATH = re.compile(r"/models/[^/]+/predict")
_OPTIONS = [field.alias or "" for field in PredictOptions.model_fields.values()]
_JSON = (b"content-type", b"application/json")


Answer = tuple[int, list[tuple[bytes, bytes]], bytes]  # the status, the headers and the body


@dataclass(frozen=True)
class Shortcut:
    """Whatever needs the database or is large goes to the handler, which has the same functions."""

    cache: ModelCache
    check: Check
    monitor: Monitor

    def answer(self, scope: Scope, body: bytes) -> Answer | None:
        """For a request that `is_small_prediction`, once all of it is there."""
        began = time.perf_counter()
        path = scope["path"]
        headers = dict(scope["headers"])
        if self.check(path, headers):
            return None
        scope["about"] = {}
        try:
            if (text := self._predict(scope, body)) is None:
                return None
            status, own = 200, [_JSON, (b"content-length", b"%d" % len(text))]
        except Problem as problem:
            refusal = problem_response(path, problem)
            status, own, text = refusal.status_code, refusal.raw_headers, bytes(refusal.body)
        except Exception:  # the handler will meet it too, and report it
            return None
        request_id = request_id_of(headers)
        self.monitor.record(scope, ROUTE, status, request_id, began)
        return status, own + usual_headers(request_id), text

    def _predict(self, scope: Scope, body: bytes) -> bytes | None:
        if (ready := self.cache.at_hand(scope["path"].split("/")[2])) is None:
            return None
        fields, options = parse_query(scope["query_string"]), DEFAULTS
        if not fields.keys().isdisjoint(_OPTIONS):
            options = _options(
                tuple((name, fields.pop(name)) for name in _OPTIONS if name in fields)
            )
        if options.interval or options.explain:
            ready = self.cache.whole_at_hand(ready)
            if ready is None or len(ready.fitted.slopes) > FEW_TERMS:
                return None
        predictor = Predictor(ready.fitted, options)
        if scope["method"] == "GET":
            return answer_record(scope, ready.model, predictor, fields)
        return answer_json(scope, ready.model, predictor, fields, body)


def is_small_prediction(scope: Scope) -> bool:
    """By its head alone."""
    if not _PATH.fullmatch(scope["path"]):
        return False
    headers = dict(scope["headers"])
    if b"transfer-encoding" in headers or b"content-encoding" in headers or b"expect" in headers:
        return False
    length = int(headers.get(b"content-length", 0))
    if scope["method"] == "GET":
        return not length
    is_json = headers.get(_JSON[0]) == _JSON[1]
    return scope["method"] == "POST" and is_json and 0 < length <= SMALL_BODY


@lru_cache(64)
def _options(given: tuple[tuple[str, str], ...]) -> PredictOptions:
    return take_options(PredictOptions, dict(given))
