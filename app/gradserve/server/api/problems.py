"""Every error leaves as application/problem+json."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from gradserve.errors import Invalid, Problem, quoted
from gradserve.schemas.base import ProblemDetails
from gradserve.schemas.remedies import remedies_for

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}


def handle_errors(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        problem = _as_problem(request, error)
        headers = {"Allow": _allowed(request)} if problem.status == 405 else None
        return problem_response(request.scope["path"], problem, headers)

    for kind in (Problem, HTTPException, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, handle)


def _allowed(request: Request) -> str:
    """The router would name only the methods of the first route with this path."""

    def has_route(method: str) -> bool:
        asked = {**request.scope, "method": "GET" if method == "HEAD" else method}
        return any(route.matches(asked)[0] is Match.FULL for route in request.app.routes)

    return ", ".join(filter(has_route, ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")))


def problem_response(
    path: str, problem: Problem, headers: Mapping[str, str] | None = None
) -> Response:
    status, detail = problem.status, problem.detail.encode(errors="replace").decode()
    headers = {**_HEADERS.get(status, {}), **(headers or {})}
    if path == "/v2" or path.startswith("/v2/"):  # the Open Inference Protocol has its own shape
        return JSONResponse({"error": detail}, status, headers)
    title, code = HTTPStatus(status).phrase, problem.code
    remedies = remedies_for(code, detail, [])
    body = ProblemDetails(title=title, status=status, code=code, detail=detail, remedies=remedies)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def invalid(errors: Sequence[Any]) -> Invalid:
    """Pydantic's findings as sentences. A union reports once for each choice: those are joined."""
    faults: dict[str, list[str]] = {}
    for error in errors[:50]:
        place = [str(part) for part in error["loc"] if not _names_a_type(str(part))]
        if place[1:] and place[0] in ("query", "path", "header", "body"):
            place = place[1:]
        fault = error["msg"].removeprefix("Value error, ").rstrip(".")
        if error["type"] == "extra_forbidden":
            fault = "there is no such option (see /docs)"
        elif error["type"] == "model_type":
            fault = "an object is needed (see /docs)"
        elif error["type"] == "string_pattern_mismatch" and place[-1:] == ["name"]:
            fault = "a name is up to 100 letters, digits and ._-, and starts with a letter or digit"
        faults.setdefault(".".join(place), []).append(fault)
    sentences = [
        (f"{quoted(place)}: " if place else "") + "; or ".join(dict.fromkeys(found)) + "."
        for place, found in list(faults.items())[:5]
    ]
    return Invalid("invalid_request", " ".join(sentences))


def _names_a_type(part: str) -> bool:
    return "[" in part or part in (
        "Start",
        "WarmStart",
        "ByTime",
        "ByGroup",
        "float",
        "constrained-float",
    )


def _as_problem(request: Request, error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, RequestValidationError):
        return invalid(error.errors())
    if isinstance(error, ClientDisconnect):
        return Invalid("cut_off", "The connection closed before the whole body had arrived.")
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        where = f"{request.method} {quoted(request.scope['path'])}"
        problem = Problem(code, f"{error.detail}: {where}. /docs lists what there is.")
        problem.status = error.status_code
        return problem
    return Problem("internal_error", "This is a fault in gradserve. The server's log has more.")
