"""Objects in a folder or under an S3 prefix."""

# ruff: noqa: PTH112, PTH113

import os
import shutil
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os.path import isdir, isfile, realpath  # unlike Path's, these raise for no odd name or link
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import obstore
import structlog
from obstore.exceptions import BaseError, InvalidPathError
from obstore.store import LocalStore, S3Store

from gradserve.errors import Invalid, Unavailable
from gradserve.store import disks, s3
from gradserve.store.footers import column_spans, footer_size

_USUAL_FOOTER = 16 * 1024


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

    def put(self, key: str, content: bytes | memoryview | Path) -> None:
        """Store an object durably."""
        self.add(key, content)
        self.sync(key)
        self.settle(key.rpartition("/")[0])

    def add(self, key: str, content: bytes | memoryview | Path) -> None:
        """Store one of many objects in a folder. It is durable once synced, and that settled."""
        with self._store() as store:
            if self.folder:
                obstore.put(store, key, content, use_multipart=isinstance(content, Path))
            else:
                s3.put(self.url, key, content)

    def sync(self, key: str) -> None:
        """obstore leaves a file in the page cache."""
        with self._store():
            if self.folder:
                _sync(self.folder / key)

    def settle(self, prefix: str) -> None:
        with self._store():
            if self.folder:
                for path in (Path(prefix), *Path(prefix).parents):
                    _sync(self.folder / path)

    @contextmanager
    def reading(self, key: str) -> Iterator[Path | bytes]:
        """An object's content; in a folder its path, which a reader can map without a copy."""
        with self._store():
            yield self.folder / key if self.folder else b"".join(s3.chunks(self.url, key))

    @contextmanager
    def reading_columns(self, key: str, names: set[str]) -> Iterator[Path | bytes]:
        """As `reading`, for Parquet. From S3, zeros stand in for the other columns."""
        with self._store():
            yield self.folder / key if self.folder else _only_columns(self.url, key, names)

    def chunks(self, key: str) -> Iterator[bytes | memoryview]:
        with self._store() as store:
            if self.folder:
                yield from obstore.get(store, key).stream()
            else:
                yield from s3.chunks(self.url, key)

    def download(self, key: str, file: BinaryIO) -> None:
        with self._store():
            file.writelines(self.chunks(key))

    def sizes(self, prefix: str) -> dict[str, int]:
        """The bytes of every object in the folder `prefix`, at any depth, in the order of keys."""
        with self._store() as store:
            if self.folder and not isdir(self.folder / prefix):
                return {}
            listed = s3.persisting(lambda: obstore.list(store, prefix).collect())  # in any order
        return dict(sorted((item["path"], item["size"]) for item in listed))

    def holds(self, key: str) -> bool:
        """False if a link leads out of the folder."""
        return not self.folder or Path(realpath(self.folder / key)).is_relative_to(self.folder)

    def exists(self, key: str) -> bool:
        with self._store() as store, suppress(FileNotFoundError):
            if self.folder:
                return isfile(self.folder / key)
            return bool(s3.persisting(lambda: obstore.head(store, key)))
        return False

    def clear(self, prefix: str, spare: Container[str] = ()) -> None:
        """Remove the folder `prefix`, or all its subfolders but those to `spare`."""
        if not self.folder:
            keys = [key for key in self.sizes(prefix) if key.rpartition("/")[0] not in spare]
            with self._store():
                s3.delete(self.url, keys)
        elif spare:
            for path in (self.folder / prefix).glob("*"):
                if (inner := f"{prefix}/{path.name}") not in spare:
                    self.clear(inner)
        else:  # a listing hides the half-written files that a killed process leaves
            shutil.rmtree(self.folder / prefix, ignore_errors=True)

    def check(self) -> None:
        with self._store() as store:
            probe = store if self.folder else s3.client(self.url, "probe")
            obstore.list_with_delimiter(probe, "nothing-is-here")
        if self.folder and disks.is_full(self.folder):
            raise disks.disk_full()

    @contextmanager
    def _store(self) -> Iterator[LocalStore | S3Store]:
        try:
            yield LocalStore(self.url) if self.folder else s3.client(self.url)
        except (BaseError, OSError) as error:
            cause = str(error).partition("\n\nDebug source")[0] or "no answer"
            structlog.get_logger().warning("storage unavailable", cause=cause)
            if isinstance(error, InvalidPathError):  # one such name fails a whole listing
                detail = "A file's name has a control character, is not UTF-8, or holds // or /../."
                raise Invalid("bad_file_name", f"{detail} The server's log shows it.") from error
            if disks.for_lack_of_room(error):
                raise disks.disk_full() from error
            detail = "Storage is away or missing a file; the server's log has the cause."
            raise Unavailable("storage_unavailable", detail) from error


def _only_columns(url: str, key: str, names: set[str]) -> bytes:
    tail, size = s3.tail(url, key, _USUAL_FOOTER)
    if len(tail) == size:
        return tail
    if len(tail) < (needed := footer_size(tail)):
        tail, _ = s3.tail(url, key, needed)
    footer, content = tail[-needed:], bytearray(size)
    spans = column_spans(footer, names)
    for span, part in zip(spans, s3.spans(url, key, spans), strict=True):
        content[span.start : span.stop] = part
    content[-needed:] = footer
    return bytes(content)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
