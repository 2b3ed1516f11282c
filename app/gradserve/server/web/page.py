"""The page's files. They hold no data, so they need no key."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

from gradserve.errors import NotFound, quoted

router = APIRouter(include_in_schema=False)

# Python would take these from the system's table, where .js can be plain text.
_TYPES = {
    ".css": "text/css",
    ".csv": "text/csv",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Cache-Control": "no-cache",  # or an upgrade could leave a browser with modules of two ages
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
}


@cache
def _files() -> dict[str, Path]:
    folder = Path(__file__).with_name("static")
    # A wheel holds the example among the static files. A checkout has it at the top.
    found = {"houses.csv": folder.parents[4] / "examples" / "houses.csv"}
    found |= {file.relative_to(folder).as_posix(): file for file in folder.rglob("*")}
    return {name: file for name, file in found.items() if file.suffix in _TYPES and file.is_file()}


@router.api_route("/", methods=["GET", "HEAD"])
def page() -> FileResponse:
    return static("index.html")


@router.get("/static/{name:path}")
def static(name: str) -> FileResponse:
    if (file := _files().get(name)) is None:
        raise NotFound("not_found", f"The page has no file {quoted(name)}.")
    return FileResponse(file, headers=_HEADERS, media_type=_TYPES[file.suffix])
