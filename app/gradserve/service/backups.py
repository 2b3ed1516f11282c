"""Backing up and restoring.

A backup holds the pieces of ready datasets, a manifest of checksums, and the rows as a SQLite file,
whichever database they came from. That file is written last, so a backup that has it is whole.
"""

import hashlib
import io
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl
import sqlalchemy as sa

from gradserve.errors import Conflict, Invalid, quoted
from gradserve.schemas.base import Failure, Schema
from gradserve.service.backend import Backend
from gradserve.store import copying, migrate, queue, records
from gradserve.store.storage import Storage
from gradserve.store.tables import datasets, models

ROWS, MANIFEST = "gradserve.db", "manifest.json"
DUMP = "gradserve.dump"  # in place of both, in a backup made with pg_dump
THREADS = 4

_LOST = Failure(code="files_lost", detail="The backup lacked this dataset's files. Send it again.")


class Manifest(Schema):
    format: Literal[1] = 1
    sha256: dict[str, str]  # by key


@dataclass(frozen=True)
class Copied:
    models: int
    datasets: int
    lost: list[str] = field(default_factory=list)  # datasets whose files the backup lacked

    def __str__(self) -> str:
        return f"{self.models:,} models and {self.datasets:,} datasets"


def back_up(backend: Backend, url: str) -> Copied:
    backup = Storage.at(url)
    if backup.folder:
        backup.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if backup.sizes(""):
        raise Conflict("not_empty", f"{backup.url} is not empty. Name a new folder.")
    with _scratch(backup.folder or backend.settings.data_dir) as path:
        with backend.database.snapshot() as live, copying.database_file(path) as file:
            if not (revision := migrate.revision(live)):
                detail = "There is no database to back up. Use the GRADSERVE_* settings of `serve`."
                raise Invalid("bad_setting", detail)
            migrate.upgrade(file, revision)
            for table in copying.tables_of(file):
                copying.copy_rows(live, file, table)
            live.rollback()  # files are still spared, and the database can tidy up again
            pieces = _pieces(file)
            sums = _copy_pieces(backend.storage, backup, pieces)
            copied = Copied(copying.count(file, models), len(pieces))
        copying.check_file(path)
        sums[ROWS] = _sha256(Storage(str(path.parent)).chunks(ROWS))
        backup.put(MANIFEST, Manifest(sha256=sums).model_dump_json().encode())
        backup.put(ROWS, path)
    _check(backup, ROWS, sums[ROWS])
    return copied


def restore(backend: Backend, url: str) -> Copied:
    """The rows arrive last and in one transaction, so a restore that fails can be run again."""
    backup = Storage.at(url)
    if backup.folder and not backup.folder.is_dir():
        raise Invalid("bad_backup", f"There is no folder {backup.url}.")
    if backup.exists(DUMP):
        return _restore_dump(backend, backup)
    if not backup.exists(ROWS):
        raise Invalid("bad_backup", f"{backup.url} has no {ROWS}: it is not a finished backup.")
    migrate.migrate(backend.database)
    sums = _manifest(backup)
    with _scratch(backend.settings.data_dir) as path:
        with path.open("wb") as copy:
            backup.download(ROWS, copy)
        if sums:
            _check(Storage(str(path.parent)), ROWS, sums.get(ROWS))
        copying.check_file(path)
        with copying.database_file(path) as file, backend.database.alone() as live:
            if not migrate.revision(file):
                raise Invalid("bad_backup", f"The {ROWS} in {backup.url} is not gradserve's.")
            migrate.upgrade(file)
            tables = copying.tables_of(file)
            if any(copying.count(live, table) for table in tables):
                raise _not_empty()
            copied = _restore_pieces(backend, backup, file, sums)
            for table in tables:
                copying.copy_rows(file, live, table)
    return copied


def _restore_dump(backend: Backend, backup: Storage) -> Copied:
    with backend.database.read() as live:
        if migrate.revision(live):
            raise _not_empty()
    with _scratch(backend.settings.data_dir) as path:
        with path.open("wb") as copy:
            backup.download(DUMP, copy)
        backend.database.load_dump(path)
    with backend.database.alone() as live:
        migrate.upgrade(live)
        return _restore_pieces(backend, backup, live, {})


def _restore_pieces(
    backend: Backend, backup: Storage, rows: sa.Connection, sums: dict[str, str]
) -> Copied:
    """Also brings the rows into line: no worker has their jobs now."""
    pieces, lost = _pieces(rows), []
    if not sums:  # copied by hand, so a dataset that was deleted meanwhile may lack its files
        lost = [name for name, own in pieces.items() if not all(_whole(backup, own))]
    for dataset_id in lost:
        del pieces[dataset_id]
        values = {"status": "failed", "error": _LOST.model_dump(), "contents": sa.null()}
        records.update(rows, datasets, dataset_id, **values)
    for key, found in _copy_pieces(backup, backend.storage, pieces).items():
        if sums and found != sums.get(key):
            raise _damaged(backup, key)
    queue.hand_back_all(rows)
    return Copied(copying.count(rows, models), len(pieces), lost)


def _pieces(connection: sa.Connection) -> dict[str, dict[str, int]]:
    """For each ready dataset, the rows that it has under each key in storage."""
    ready = sa.select(datasets.c.id, datasets.c.contents).where(datasets.c.status == "ready")
    return {
        name: {
            k: n for k, n in contents["piece_rows"].items() if k not in contents.get("inline", ())
        }
        for name, contents in connection.execute(ready)
    }


def _copy_pieces(
    source: Storage, target: Storage, pieces: dict[str, dict[str, int]]
) -> dict[str, str]:
    """Copy each once, however many datasets share it, and read it back. Returns the checksums."""
    rows = {key: count for own in pieces.values() for key, count in own.items()}

    def copy(key: str) -> str:
        if (content := _read_piece(source, key, rows[key])) is None:
            raise _damaged(source, key)
        target.put(key, content)
        _check(target, key, checksum := _sha256([content]))
        return checksum

    with ThreadPoolExecutor(THREADS) as pool:
        return dict(zip(rows, pool.map(copy, rows), strict=True))


def _whole(storage: Storage, rows: dict[str, int]) -> Iterator[bool]:
    return (_read_piece(storage, key, count) is not None for key, count in rows.items())


def _read_piece(storage: Storage, key: str, rows: int) -> bytes | None:
    """None unless it is there, and is Parquet with so many rows."""
    if not storage.exists(key):
        return None
    content = b"".join(storage.chunks(key))
    try:
        return content if pl.read_parquet(io.BytesIO(content)).height == rows else None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def _manifest(backup: Storage) -> dict[str, str]:
    if not backup.exists(MANIFEST):
        return {}
    try:
        return Manifest.model_validate_json(b"".join(backup.chunks(MANIFEST))).sha256
    except ValueError:
        raise _damaged(backup, MANIFEST) from None


def _check(storage: Storage, key: str, checksum: str | None) -> None:
    if _sha256(storage.chunks(key)) != checksum:
        raise Invalid("bad_backup", f"{quoted(key)} does not match its checksum.")


def _sha256(chunks: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield Path(scratch).resolve() / ROWS


def _damaged(storage: Storage, key: str) -> Invalid:
    return Invalid("bad_backup", f"{quoted(key)} in {storage.url} is missing or damaged.")


def _not_empty() -> Conflict:
    return Conflict("not_empty", "The database is not empty. Restore into a new one.")
