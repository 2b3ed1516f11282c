"""HTTP: the address, the key, retries, and refusals as exceptions."""

import itertools
import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from gradserve.client.outcomes import CHECK_URL, refusal
from gradserve.errors import Invalid, Unavailable, quoted

Answer = TypeVar("Answer", bound=BaseModel)

CONNECT_SECONDS, ANSWER_SECONDS = 10, 120
LONGEST_PAUSE = 5  # seconds, unless the server asks for more

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PASSING = (429, 502, 503, 504)  # 502 and 504 are a proxy's, while the server restarts


class Connection:
    """Every request may be repeated: those that make something carry an Idempotency-Key."""

    def __init__(self, url: str, key: str, retry_seconds: float) -> None:
        if not key.isprintable():  # httpx's own complaint would show the key
            raise Invalid("bad_setting", "The key holds a character that no key has.")
        base = _base_url(url)
        self.address = base.netloc.decode()  # without any password
        self._url, self._key, self._retry_seconds = url, key, retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else {},
            timeout=httpx.Timeout(ANSWER_SECONDS, connect=CONNECT_SECONDS),
            verify=base.scheme == "https",  # loading the authorities takes longer than most calls
            trust_env=base.host not in _LOOPBACK,  # a proxy's loopback is not this machine's
        )

    def close(self) -> None:
        self._http.close()

    def without_retries(self) -> "closing[Connection]":
        """Another to the same server, which works even after this one is closed."""
        return closing(Connection(self._url, self._key, retry_seconds=0))

    def get(self, schema: type[Answer], path: str, **query: Any) -> Answer:
        given = {name: value for name, value in query.items() if value is not None}
        return self.parsed(schema, self.request("GET", path, params=given))

    def parsed(self, schema: type[Answer], response: httpx.Response) -> Answer:
        try:
            return schema.model_validate_json(response.content)
        except ValidationError as error:
            detail = f"The answer from {self.address} is not one of gradserve's. {CHECK_URL}"
            raise Unavailable("no_answer", detail) from error

    def request(self, method: str, path: str, **parts: Any) -> httpx.Response:
        return self._send(self._http.build_request(method, path, **parts), stream=False)

    @contextmanager
    def stream(self, method: str, path: str, **parts: Any) -> Iterator[httpx.Response]:
        patient = httpx.Timeout(None, connect=CONNECT_SECONDS)  # a large file takes long to read
        request = self._http.build_request(method, path, timeout=patient, **parts)
        with closing(self._send(request, stream=True)) as response:
            try:
                yield response
            except httpx.HTTPError as error:
                raise self._no_answer(error) from error

    def _send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        deadline = None
        for attempt in itertools.count():
            pause = min(0.1 * 2.0 ** min(attempt, 10), LONGEST_PAUSE)
            try:
                response = self._http.send(request, stream=stream)
                self._has_answered = True
                # An earlier attempt may have deleted it, and lost its answer.
                gone = attempt and (request.method, response.status_code) == ("DELETE", 404)
                if response.is_success or gone:
                    return response
                response.read()
                problem, passing = refusal(response), response.status_code in _PASSING
                with suppress(KeyError, ValueError):
                    pause = max(pause, int(response.headers["Retry-After"]))
            except httpx.HTTPError as error:
                # A server that never answered is more likely a wrong address than a restart.
                problem, passing = self._no_answer(error), self._has_answered
            deadline = deadline or time.monotonic() + self._retry_seconds
            if not passing or time.monotonic() + pause > deadline:
                break
            time.sleep(pause * random.uniform(1, 1.25))  # so that clients do not return as one
        raise problem

    def _no_answer(self, error: httpx.HTTPError) -> Unavailable:
        cause = str(error).rstrip(".") or type(error).__name__
        return Unavailable("no_answer", f"No answer from {self.address} ({cause}). {CHECK_URL}")


def path_of(collection: str, reference: str) -> str:
    if not reference:
        raise Invalid("invalid_request", f"An empty text names none of the {collection}.")
    escaped = quote(reference, safe="@").replace(".", "%2E")  # .. would be a step up
    return f"/{collection}/{escaped}"


def _base_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        base = httpx.URL(url if "://" in url else f"http://{url}")
        if base.scheme in ("http", "https") and base.host and 0 <= (base.port or 0) < 2**16:
            return base
    raise Invalid("bad_setting", f"{quoted(url)} is no server's URL, such as http://host:8000.")
