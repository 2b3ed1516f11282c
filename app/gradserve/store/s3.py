"""S3 over a link that may be slow, throttled or cut. Only silence means that the store is away."""

import asyncio
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Literal, TypeVar

import obstore
from obstore.exceptions import BaseError, GenericError
from obstore.store import S3Store

from gradserve.limits import MIB

Result = TypeVar("Result")

SILENCE = 30.0  # seconds
THROTTLING = 60.0  # seconds for which a store that asks for less is asked again
SLOWEST = 5000  # bytes a second, below which a PUT counts as stuck
IN_ONE_PART, PART = 256 * MIB, 32 * MIB
GAP = 16 * 1024  # bytes between two spans that are cheaper to fetch than another request
FEW = 100  # objects that are deleted one by one

_THROTTLED = re.compile(r"status code: (429|503)")


def persisting(call: Callable[[], Result]) -> Result:
    """The client's own retries are kept short, so that a store that is gone shows at once."""
    deadline, pause = time.monotonic() + THROTTLING, 0.5
    while True:
        try:
            return call()
        except GenericError as error:
            if not _THROTTLED.search(str(error)) or time.monotonic() > deadline:
                raise
        time.sleep(random.uniform(0, pause))
        pause = min(2 * pause, 10)


def put(url: str, key: str, content: bytes | memoryview | Path) -> None:
    """A store says nothing until all has arrived, so it is asked aside whether it is there."""
    size = content.stat().st_size if isinstance(content, Path) else len(content)

    async def watched() -> None:
        store, in_parts = client(url, "sending"), size > IN_ONE_PART
        put = obstore.put_async(store, key, content, use_multipart=in_parts, chunk_size=PART)
        sending = asyncio.ensure_future(put)
        async with asyncio.timeout(2 * SILENCE + size / SLOWEST):
            while not (await asyncio.wait([sending], timeout=SILENCE / 2))[0]:
                with suppress(FileNotFoundError):
                    await asyncio.wait_for(obstore.head_async(client(url), key), SILENCE / 2)
        sending.result()

    persisting(lambda: asyncio.run(watched()))


def chunks(url: str, key: str) -> Iterator[memoryview]:
    """An object's content. Each cut is resumed, as long as the try before it brought something."""
    answer = persisting(lambda: obstore.get(client(url), key))
    size, tag, done = answer.meta["size"], answer.meta["e_tag"], 0
    while True:
        start = done
        try:
            for chunk in answer.stream(min_chunk_size=1):
                done += len(chunk)
                yield memoryview(chunk)
            return
        except GenericError:
            if done == start:
                raise
        answer = persisting(
            lambda done=done: obstore.get(  # type: ignore[misc]
                client(url), key, options={"range": (done, size), "if_match": tag}
            )
        )


def tail(url: str, key: str, size: int) -> tuple[bytes, int]:
    """An object's last bytes, and its whole size."""
    answer = persisting(lambda: obstore.get(client(url), key, options={"range": {"suffix": size}}))
    whole = answer.meta["size"]
    return bytes(answer.bytes()), whole


def spans(url: str, key: str, wanted: list[range]) -> list[memoryview]:
    starts, ends = [span.start for span in wanted], [span.stop for span in wanted]
    get = partial(obstore.get_ranges, client(url), key, starts=starts, ends=ends, coalesce=GAP)
    return [memoryview(part) for part in persisting(get)]


def delete(url: str, keys: list[str]) -> None:
    if len(keys) > FEW:
        with suppress(BaseError, OSError):  # not every store has it
            return obstore.delete(client(url, "bulk"), keys)
    return persisting(lambda: obstore.delete(client(url), keys))


@cache
def client(url: str, use: Literal["any", "probe", "sending", "bulk"] = "any") -> S3Store:
    """Made once in each process, to keep its connections open."""
    endpoints = (os.environ.get(f"AWS_ENDPOINT{end}", "") for end in ("", "_URL", "_URL_S3"))
    probing, never = use == "probe", timedelta(days=1)
    return S3Store.from_url(
        url,
        disable_bulk_delete=use != "bulk",
        client_options={
            "allow_http": any(endpoint.startswith("http://") for endpoint in endpoints),
            "timeout": "2s" if probing else never,  # spans a whole download
            "read_timeout": never if use == "sending" else timedelta(seconds=SILENCE),
        },
        # The default is to go on for three minutes, which no request can wait for.
        retry_config={
            "max_retries": 1 if probing else 6,
            "retry_timeout": timedelta(seconds=1 if probing else SILENCE / 3),
        },
    )
