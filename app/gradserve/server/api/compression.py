"""Bodies that arrive compressed, as `Content-Encoding` says."""

import zlib
from collections.abc import AsyncIterator

from anyio import to_thread
from fastapi import Request

from gradserve.errors import Invalid, Unsupported, quoted
from gradserve.limits import MIB

_EITHER_HEADER = 32 + zlib.MAX_WBITS


def is_compressed(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        detail = f"The Content-Encoding {quoted(encoding)} is not read. Use gzip, deflate or none."
        raise Unsupported("unsupported_encoding", detail)
    return encoding not in ("", "identity")


async def expanded(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A little at a time, so that the caller can stop at its limit."""
    stream = zlib.decompressobj(_EITHER_HEADER)
    async for chunk in chunks:
        while chunk:
            if stream.eof:  # gzip files may be joined end to end
                stream = zlib.decompressobj(_EITHER_HEADER)
            try:
                yield await to_thread.run_sync(stream.decompress, chunk, MIB)
            except zlib.error as error:
                detail = f"The body is not valid gzip or deflate: {error}."
                raise Invalid("bad_encoding", detail) from error
            chunk = stream.unused_data if stream.eof else stream.unconsumed_tail
    yield stream.flush()
    if not stream.eof:
        raise Invalid("bad_encoding", "The compressed body ends early. Send it again.")
