"""Receiving a request's body: JSON, a raw file, or a form with a file."""

import asyncio
import io
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

from anyio import to_thread
from fastapi import Request
from python_multipart.multipart import parse_options_header

from gradserve import limits
from gradserve.errors import Invalid, Problem, TooLarge
from gradserve.schemas.datasets import ReadOptions
from gradserve.server.api.compression import expanded, is_compressed
from gradserve.server.api.context import Context
from gradserve.server.api.fields import (
    Options,
    once_each,
    parse_query,
    take,
    take_options,
    validated,
)
from gradserve.server.api.multipart import Form
from gradserve.server.api.spool import Spool
from gradserve.service.backend import disk_errors
from gradserve.service.datasets.json_rows import as_request
from gradserve.service.datasets.uploads import HeadStart
from gradserve.service.idempotency import NO_RETRY, Retry
from gradserve.tables import is_read_in_order, parse_json

IN_MEMORY = 8 * limits.MIB
BATCH = 2 * limits.MIB  # written by a thread in one go
_NEW_DATASET = ("/train", "/datasets")
_JSON_LIMIT = limits.JSON_BYTES, "JSON and tensors; send fewer rows, or a CSV or Parquet file"

# curl -d labels whatever it sends as a form, so a request is also known by how it starts.
_ONE_LINE_OF_CSV = re.compile(rb"(?!\s*[\[{])[^\r\n\0,;]*[,;][^\r\n\0]*")
ANY_OBJECT = re.compile(rb"\s*\{(?![^\n]*\}\r?\n\{)")  # but for JSON Lines
_REQUEST = re.compile(
    rb'\s*\{\s*"((data|instances|dataframe_\w+)"\s*:\s*[\[{]|[Xy]"\s*:\s*\[\s*\[|(dataset_id|path)"\s*:[^\n]*\Z)'
)


@dataclass(frozen=True)
class Body:
    file: BinaryIO | None
    size: int
    filename: str | None
    fields: dict[str, str]  # from the query and the form
    is_json: bool
    retry: Retry
    head_start: HeadStart | None = None

    def request(self, schema: type[Options]) -> Options:
        """What is asked, in JSON or in fields. The schema's own are taken out of `fields`."""
        in_fields = take(schema, self.fields)
        in_json = self._json(schema) if self.is_json else {}
        return validated(schema, once_each([*in_fields.items(), *in_json.items()]))

    def text(self) -> bytes:
        """The whole of a JSON body."""
        if self.size > limits.JSON_BYTES:
            raise _too_large(*_JSON_LIMIT)
        if self.file is None:
            return b"{}"
        self.file.seek(0)
        return self.file.read()

    def _json(self, schema: type[Options]) -> dict[str, Any]:
        """The request as an object. A bare list is taken as its `data`."""
        document = parse_json(self.text())
        if isinstance(document, list):
            return {"data": document}
        if not isinstance(document, dict):
            raise Invalid("invalid_request", 'The body must be a JSON object, as in {"data": […]}.')
        return as_request(document, schema)


@asynccontextmanager
async def received(
    request: Request,
    app: Context,
    request_start: re.Pattern[bytes] = _REQUEST,
) -> AsyncIterator[Body]:
    """The whole body, in a file that is gone when the request is.

    A large table for a new dataset is read into pieces while it arrives.
    """
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    fields = parse_query(request.scope["query_string"])
    fields.pop("wait", None)  # it shapes the answer, and is no part of what is asked
    is_json = kind.lower() == b"application/json"
    declared = int(request.headers.get("content-length", -1))
    limit, what = app.backend.settings.max_upload_bytes, "uploads (GRADSERVE_MAX_UPLOAD_BYTES)"
    if (is_json or request.scope["path"].endswith("/infer")) and limit > limits.JSON_BYTES:
        limit, what = _JSON_LIMIT
    if declared > limit:
        raise _too_large(limit, what)
    compressed = is_compressed(request)
    chunks = expanded(request.stream()) if compressed else request.stream()
    small, key = 0 <= declared <= IN_MEMORY and not compressed, _idempotency_key(request)
    head_start = None

    def begin_reading() -> None:
        nonlocal head_start
        head = os.pread(spool.file.fileno(), limits.MIB, 0)
        if is_read_in_order(head) and (form or not request_start.match(head)):
            head_start = _head_start(app, spool, fields | dict(form.fields() if form else ()))

    async with _scratch(app, small) as file:
        spool = Spool(file, hashed=bool(key))
        form = Form(parameters, spool) if kind.lower() == b"multipart/form-data" else None
        try:
            early = request.scope["path"] in _NEW_DATASET and not (small or is_json)
            begin = begin_reading if early else None
            await _copy(chunks, form or spool, spool, (limit, what), begin)
            file.seek(0)
            if form:
                fields = once_each([*fields.items(), *form.finish()])
            else:
                head = file.read(limits.MIB)
                file.seek(0)
                is_json = is_json or bool(request_start.match(head))
                _check_line_ends(kind, head)
            spool.end(whole=True)
            has_file = form.has_file if form else spool.arrived > 0
            filename, retry = form.filename if form else None, _retry(key, fields, spool)
            yield Body(
                file if has_file else None,
                spool.arrived,
                filename,
                fields,
                is_json,
                retry,
                head_start,
            )
        finally:
            if head_start:
                spool.end(whole=False)
                await asyncio.shield(to_thread.run_sync(head_start.close))


def _head_start(app: Context, spool: Spool, fields: dict[str, str]) -> HeadStart | None:
    with suppress(Problem):  # the handler will refuse these options in its own order
        options = take_options(ReadOptions, fields)
        head_start = HeadStart(app.backend, spool.follower(), options)
        if "append_to" not in fields and app.uploads.begin(head_start.read):
            return head_start
    return None


def _check_line_ends(kind: bytes, head: bytes) -> None:
    if kind == b"application/x-www-form-urlencoded" and _ONE_LINE_OF_CSV.fullmatch(head):
        detail = "The table has no line ends, which curl -d removes. Use --data-binary."
        raise Invalid("no_line_ends", detail)


@asynccontextmanager
async def _scratch(app: Context, small: bool) -> AsyncIterator[BinaryIO]:
    with disk_errors():
        file = io.BytesIO() if small else await to_thread.run_sync(app.backend.scratch_file)
        try:
            yield file
        finally:
            if not small:  # freeing a large file takes tens of milliseconds, and nobody need wait
                asyncio.get_running_loop().run_in_executor(None, _discard, file)


def _discard(file: BinaryIO) -> None:
    with suppress(OSError):  # what could not be written is not wanted
        file.close()


async def _copy(
    chunks: AsyncIterator[bytes],
    sink: Form | Spool,
    spool: Spool,
    limit: tuple[int, str],
    begin: Callable[[], None] | None,
) -> None:
    """Calls `begin` once there is enough to tell what the body is, if more is to come."""

    def write(batch: list[bytes]) -> None:
        sink.writelines(batch)
        spool.publish()

    batch: list[bytes] = []
    size = written = 0
    writing: asyncio.Future[None] | None = None  # one batch is written while the next arrives
    try:
        async for chunk in chunks:
            batch.append(chunk)
            if (size := size + len(chunk)) > limit[0]:
                raise _too_large(*limit)
            if size - written > BATCH:
                if writing:
                    await writing
                if begin and spool.arrived >= limits.MIB:
                    begin()
                    begin = None
                writing = asyncio.get_running_loop().run_in_executor(None, write, batch)
                batch, written = [], size
    finally:
        if writing:
            await writing
    write(batch)


def _idempotency_key(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key and len(key) > 255:
        raise Invalid("bad_idempotency_key", "An Idempotency-Key may have 255 characters at most.")
    return key


def _retry(key: str | None, fields: dict[str, str], spool: Spool) -> Retry:
    if not spool.digest:
        return NO_RETRY
    # Of the content, not the bytes sent: each retry of a form has another boundary.
    spool.digest.update(ascii(sorted(fields.items())).encode())
    return Retry(key, spool.digest.hexdigest())


def _too_large(limit: int, what: str) -> TooLarge:
    return TooLarge("too_large", f"The body is over {limit:,} bytes, the limit for {what}.")
