"""Objects in a folder or under an S3 prefix."""

# ruff: noqa: PTH112, PTH113

import os
import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from os.path import isdir, isfile, realpath  # unlike Path's, these raise for no odd name or link
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import obstore
import structlog
from obstore.exceptions import BaseError, InvalidPathError
from obstore.store import LocalStore, S3Store

from gradserve.errors import Invalid, Unavailable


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

    def put(self, key: str, content: bytes | memoryview) -> None:
        """Store an object durably."""
        with self._store() as store:
            obstore.put(store, key, content, use_multipart=False)
            if self.folder:  # obstore leaves a file, and its name, in the page cache
                for path in (Path(key), *Path(key).parents):
                    _sync(self.folder / path)

    @contextmanager
    def reading(self, key: str) -> Iterator[Path | bytes]:
        """An object's content; in a folder its path, which a reader can map without a copy."""
        with self._store() as store:
            yield self.folder / key if self.folder else obstore.get(store, key).bytes().to_bytes()

    def download(self, key: str, file: BinaryIO) -> None:
        with self._store() as store:
            file.writelines(obstore.get(store, key).stream())

    def sizes(self, prefix: str) -> dict[str, int]:
        """The bytes of every object in the folder `prefix`, at any depth, in the order of keys."""
        with self._store() as store:
            if self.folder and not isdir(self.folder / prefix):
                return {}
            listed = obstore.list(store, prefix).collect()  # every page, in no promised order
        return dict(sorted((item["path"], item["size"]) for item in listed))

    def holds(self, key: str) -> bool:
        """False if a link leads out of the folder."""
        return not self.folder or Path(realpath(self.folder / key)).is_relative_to(self.folder)

    def exists(self, key: str) -> bool:
        with self._store() as store, suppress(FileNotFoundError):
            return isfile(self.folder / key) if self.folder else bool(obstore.head(store, key))
        return False

    def clear(self, prefix: str, spare: Container[str] = ()) -> None:
        """Remove the folder `prefix`, or all its subfolders but those to `spare`."""
        if not self.folder:
            keys = [key for key in self.sizes(prefix) if key.rpartition("/")[0] not in spare]
            with self._store() as store:
                obstore.delete(store, keys)  # in requests of 1,000, which is S3's limit
        elif spare:
            for path in (self.folder / prefix).glob("*"):
                if (inner := f"{prefix}/{path.name}") not in spare:
                    self.clear(inner)
        else:  # a listing hides the half-written files that a killed process leaves
            shutil.rmtree(self.folder / prefix, ignore_errors=True)

    def check(self) -> None:
        with self._store(patient=False) as store:
            obstore.list_with_delimiter(store, "nothing-is-here")

    @contextmanager
    def _store(self, patient: bool = True) -> Iterator[LocalStore | S3Store]:
        try:
            yield LocalStore(self.url) if self.folder else _s3(self.url, patient)
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            structlog.get_logger().warning("storage unavailable", cause=cause)
            if isinstance(error, InvalidPathError):  # one such name fails a whole listing
                detail = "A file's name has a control character, is not UTF-8, or holds // or /../."
                raise Invalid("bad_file_name", f"{detail} The server's log shows it.") from error
            detail = "Storage is away, full or missing a file; the server's log has the cause."
            raise Unavailable("storage_unavailable", detail) from error


@cache
def _s3(url: str, patient: bool) -> S3Store:
    """Made once in each process, to keep its connections open."""
    endpoints = (os.environ.get(f"AWS_ENDPOINT{end}", "") for end in ("", "_URL", "_URL_S3"))
    return S3Store.from_url(
        url,
        client_options={
            "allow_http": any(endpoint.startswith("http://") for endpoint in endpoints),
            # This spans a whole download. Silence is what shows that a store is away.
            "timeout": "6h" if patient else "2s",
            "read_timeout": "30s",
        },
        # The default is to go on for three minutes, which no request can wait for.
        retry_config={
            "max_retries": 6 if patient else 1,
            "retry_timeout": timedelta(seconds=10 if patient else 1),
        },
    )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
