"""A client for a server, which turns whatever goes wrong into one line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from json import JSONDecodeError
from urllib.parse import quote

import httpx

from gradserve.errors import Invalid, Problem, Unavailable, quoted

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ASK = "Is gradserve running there? See --url."


@contextmanager
def connected(url: str, *more_keys: str) -> Iterator[httpx.Client]:
    """`more_keys` are variables to look in if GRADSERVE_API_KEY is not set."""
    base = _base_url(url)
    where = base.netloc.decode()  # without any password
    try:
        with httpx.Client(
            base_url=base,
            headers=_authorization("GRADSERVE_API_KEY", *more_keys),
            timeout=httpx.Timeout(None, connect=10),  # a large file takes long to read
            event_hooks={"response": [_raise_refusal]},
            trust_env=base.host not in _LOOPBACK,  # a proxy's loopback is not this machine's
        ) as client:
            yield client
    except httpx.HTTPError as error:
        detail = f"No answer from {where} ({str(error).rstrip('.') or type(error).__name__})."
        raise Unavailable("no_answer", f"{detail} {_ASK}") from error
    except JSONDecodeError as error:
        raise Unavailable("no_answer", f"The answer from {where} is not JSON. {_ASK}") from error


def model_path(reference: str) -> str:
    if not reference:
        raise Invalid("model_not_found", "MODEL is empty. `gradserve models` lists them.")
    return "/models/" + quote(reference, safe="@").replace(".", "%2E")  # .. would be a step up


def _base_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        base = httpx.URL(url if "://" in url else f"http://{url}")
        if base.scheme in ("http", "https") and base.host and 0 <= (base.port or 0) < 2**16:
            return base
    raise Invalid("bad_setting", f"{quoted(url)} is no server's URL, such as http://host:8000.")


def _authorization(*variables: str) -> dict[bytes, bytes]:
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            if not key.isprintable():  # the client's own complaint would show the key
                raise Invalid("bad_setting", f"{variable} holds a character that no key has.")
            return {b"Authorization": f"Bearer {key}".encode()}
    return {}


def _raise_refusal(response: httpx.Response) -> None:
    if response.is_success:
        return
    detail = f"The server answered {response.status_code} {response.reason_phrase}. {_ASK}"
    response.read()
    with suppress(ValueError, KeyError, AttributeError):
        problem = response.json()
        detail = str(problem.get("detail") or problem["error"])
    if response.status_code == httpx.codes.UNAUTHORIZED:
        detail = "The server needs a valid key. Set GRADSERVE_API_KEY."
    raise Problem("refused", detail)
