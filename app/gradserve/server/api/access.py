"""Who may ask what: by key, or with no key set, by the name that the server is called."""

import re
from collections.abc import Callable
from hashlib import sha256
from hmac import compare_digest

from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from gradserve.errors import Forbidden, Problem, Unauthorized, quoted
from gradserve.server.api.problems import problem_response
from gradserve.settings import Settings

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")

# The page at / holds no data: it asks for the key, and sends it with each request that it makes.
_PUBLIC = re.compile(
    r"/(health|ready|v2/health/(live|ready)|docs|openapi\.json|static(-offline-docs)?/.*)?"
)
_PREDICTING = re.compile(r"/models/[^/]+/predict|/v2(/.*)?")
_PORT = re.compile(rb":\d*$")


# From a request's path and headers, its refusal if it has one.
Check = Callable[[str, dict[bytes, bytes]], Problem | None]


def check_of(settings: Settings) -> Check:
    full, predict = _digest(settings.api_key), _digest(settings.predict_key)
    names = (*LOOPBACK_HOSTS, *settings.keyless_host_names)
    hosts = {_PORT.sub(b"", name.encode()) for name in names}

    def by_key(path: str, headers: dict[bytes, bytes]) -> Problem | None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        # Digests are of one length, so the comparison's time does not tell even the key's.
        given = sha256(key.strip() if scheme.lower() == b"bearer" else b"").digest()
        may_all = compare_digest(given, full)
        may_predict = compare_digest(given, predict)
        if may_all or (may_predict and _PREDICTING.fullmatch(path)) or _PUBLIC.fullmatch(path):
            return None
        if may_predict:
            return Forbidden("predict_only", "This key may only predict. Use GRADSERVE_API_KEY.")
        return Unauthorized("key_needed", "Send a valid key as 'Authorization: Bearer <key>'.")

    def by_host(_path: str, headers: dict[bytes, bytes]) -> Problem | None:
        """Any web page can make a browser call this port, under its own name or from its own."""
        host, origin = headers.get(b"host", b"").lower(), headers.get(b"origin")
        if _PORT.sub(b"", host) not in hosts:
            detail = (
                f"With no key set, this server does not answer as {quoted(host.decode('latin-1'))}."
            )
            return Forbidden("foreign_host", f"{detail} Use localhost, or set GRADSERVE_API_KEY.")
        if origin is not None and origin.lower().partition(b"://")[2] != host:
            return Forbidden(
                "foreign_origin", "With no key set, other sites may not call this one."
            )
        return None

    return by_key if full or predict else by_host


def guarded(app: ASGIApp, check: Check) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (problem := check(scope["path"], dict(scope["headers"]))):
            return await problem_response(scope["path"], problem)(scope, receive, send)
        return await app(scope, receive, send)

    return guard


def _digest(key: SecretStr | None) -> bytes:
    text = key.get_secret_value().strip() if key else ""
    return sha256(text.encode()).digest() if text else b""
