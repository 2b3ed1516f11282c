"""Objects in a folder or under an S3 prefix."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import obstore
import structlog
from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from app.errors import Invalid, Unavailable


@dataclass(frozen=True)
class Storage:
    """Small enough to send to a cluster's workers, which then read for themselves."""

    url: str  # s3://bucket/prefix, or an absolute path

    @classmethod
    def at(cls, url: str) -> "Storage":
        if url.startswith("s3://"):
            return cls(url)
        if "://" in url and not url.startswith("file://"):
            raise Invalid("bad_setting", f"Storage must be a folder or s3://…, not {url}.")
        folder = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
        return cls(str(Path(folder).resolve()))

    @property
    def folder(self) -> Path | None:
        return None if self.url.startswith("s3://") else Path(self.url)

    def put(self, key: str, content: memoryview) -> None:
        """Store an object durably."""
        with self._store() as store:
            obstore.put(store, key, content, use_multipart=False)
            if self.folder:  # obstore leaves a file, and its name, in the page cache
                for path in (Path(key), *Path(key).parents):
                    _sync(self.folder / path)

    def get(self, key: str) -> bytes:
        with self._store() as store:
            return obstore.get(store, key).bytes().to_bytes()

    def download(self, key: str, file: BinaryIO) -> None:
        with self._store() as store:
            file.writelines(obstore.get(store, key).stream())

    def keys(self, prefix: str) -> list[str]:
        """Every object in the folder `prefix`, at any depth."""
        with self._store() as store:
            return sorted(item["path"] for page in obstore.list(store, prefix) for item in page)

    def holds(self, key: str) -> bool:
        """False if a link leads out of the folder."""
        return not self.folder or (self.folder / key).resolve().is_relative_to(self.folder)

    def exists(self, key: str) -> bool:
        with self._store() as store, suppress(FileNotFoundError):
            return bool(obstore.head(store, key))
        return False

    def clear(self, prefix: str) -> None:
        if self.folder:  # a listing hides the half-written files that a killed process leaves
            shutil.rmtree(self.folder / prefix, ignore_errors=True)
        else:
            with self._store() as store:
                obstore.delete(store, self.keys(prefix))

    def check(self) -> None:
        with self._store() as store:
            obstore.list_with_delimiter(store, "nothing-is-here")

    @contextmanager
    def _store(self) -> Iterator[LocalStore | S3Store]:
        try:
            yield LocalStore(self.url) if self.folder else _s3(self.url)
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n")[0]
            structlog.get_logger().warning("storage unavailable", cause=cause)
            detail = "Storage is away, full or missing a file; the server's log has the cause."
            raise Unavailable("storage_unavailable", detail) from error


@cache
def _s3(url: str) -> S3Store:
    """One client for each process, which keeps its connections open."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": endpoint.startswith("http://"),
            "timeout": "6h",  # a whole download; silence is what shows that a store is away
            "read_timeout": "30s",
        },
        # The default is to go on for three minutes, which no request can wait for.
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
    )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
