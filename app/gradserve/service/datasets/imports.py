"""Making a dataset of files that are already in storage, as a background job.

Nothing can interrupt a thread or a Dask task that is reading a file, and two may read the same one.
So each reading writes to a folder of its own, and only while the import's marker is in storage.
"""

import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from operator import or_
from typing import BinaryIO

import polars as pl

from gradserve.errors import Invalid, Problem, Unavailable, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import Dataset, ReadOptions
from gradserve.service.backend import Backend
from gradserve.service.datasets import joining
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.contents import Contents, folder_of
from gradserve.service.datasets.import_paths import Listing, list_files, partition_of
from gradserve.service.datasets.joining import Tables, Types, named
from gradserve.service.datasets.stored import contents_of, dataset_of, earlier_of
from gradserve.service.idempotency import NO_RETRY, Retry, once
from gradserve.service.jobs.job import Ending, Job, check_room
from gradserve.service.jobs.passes import runner
from gradserve.store import queue, records
from gradserve.store.pieces import write_piece
from gradserve.store.records import Record
from gradserve.store.signals import WORK
from gradserve.store.storage import Storage
from gradserve.store.tables import datasets
from gradserve.tables import NO_CONVENTIONS, Conventions, Table, read_file

_MAX_BYTES = 2**62  # these files are the operator's own, and the point is that they are large
_OPEN = "open"  # the folder that holds the marker


@dataclass(frozen=True)
class _Imported(Table):
    folder: str


def submit_import(
    backend: Backend,
    path: str,
    name: str | None,
    options: ReadOptions,
    retry: Retry = NO_RETRY,
    append_to: str | None = None,
) -> Dataset:
    def make() -> Record:
        list_files(backend.settings, path)
        job: dict[str, object] = {"name": name or path, "path": path, "read": options.model_dump()}
        job["appended_to"], earlier = append_to, earlier_of(backend, append_to)
        with backend.database.write((WORK, "import")) as connection:
            check_room(backend, connection, queue.IMPORT)
            values = {"status": "queued", "options": job, **asdict(retry)}
            record = records.insert(connection, datasets, **values)
            if earlier:
                earlier.lend(connection, record.id)
            return record

    return dataset_of(once(backend, datasets, retry, make))


def run_import(backend: Backend, record: Record, job: Job) -> Ending:
    listing = list_files(backend.settings, path := record.options["path"])
    options = ReadOptions.model_validate(record.options["read"])
    folder = folder_of(record.id)

    def read(
        keys: list[str], like: Conventions, types: Types, start: float, end: float
    ) -> dict[str, _Imported]:
        report = job.stage(start, end)
        if not keys:
            return {}
        backend.storage.put(_marker(folder), b"")
        how = options.model_copy(update={"types": options.types | types})
        work = partial(_import_file, listing.source, backend.storage, folder, path, how, like)
        imported: dict[str, _Imported] = runner(backend.settings)(work, keys, or_, report)
        return imported

    earlier = _earlier(backend, record)
    like = earlier.conventions if earlier else NO_CONVENTIONS
    if not (first := read(listing.tables, like, {}, 0, 0.9)):
        raise Invalid("no_rows", f"No file under {quoted(path)} has data rows.")
    disputed = joining.disputed_types(first)
    agreed = joining.agreed_conventions(first, disputed)
    typed = first | read(joining.read_otherwise(first, agreed), agreed, {}, 0.9, 0.95)
    spoiled = joining.spoiled_types(typed)
    stored = typed | read(joining.stored_otherwise(typed, spoiled), agreed, spoiled, 0.95, 1)
    piece_rows = {
        _piece(table.folder, number): rows
        for table in stored.values()
        for number, rows in enumerate(table.piece_rows)
    }
    profiles = joining.joined_profiles(typed, stored)
    conventions = joining.kept_conventions(first, agreed, spoiled)
    contents = Contents(piece_rows=piece_rows, profiles=profiles, conventions=conventions)
    notes = [*_file_notes(listing, first), *joining.dispute_notes(first, disputed)]
    if earlier:
        kept = conventions.model_copy(update={"columns": conventions.columns | like.columns})
        contents = contents.model_copy(update={"conventions": kept})
        contents = earlier.followed_by(contents, options, backend.storage)
        notes[:0] = earlier.notes(contents)
    return Ending(values=contents.record([*notes, *joining.joining_notes(typed)]))


def tidy_import(backend: Backend, lease: queue.Lease) -> None:
    """Once an import has ended, remove whatever it wrote that the dataset does not use."""
    folder = folder_of(lease.id)
    with suppress(Unavailable):  # then it stays until the dataset is deleted
        with backend.database.read() as connection:
            record = records.find(connection, datasets, lease.id)
        if record and not dataset_of(record).ended:
            return  # another worker has taken over
        used = contents_of(record).piece_rows if record and record.status == "ready" else {}
        backend.storage.clear(f"{folder}/{_OPEN}")  # first, so that nothing is added unnoticed
        backend.storage.clear(folder, spare={key.rpartition("/")[0] for key in used})


def _earlier(backend: Backend, record: Record) -> Earlier | None:
    if not (dataset_id := record.options.get("appended_to")):
        return None
    with backend.database.read() as connection:
        contents = records.lenders_contents(connection, dataset_id)
    return Earlier(dataset_id, Contents.model_validate(contents))


def _import_file(
    source: Storage,
    storage: Storage,
    dataset_folder: str,
    path: str,
    options: ReadOptions,
    like: Conventions,
    key: str,
) -> dict[str, _Imported]:
    folder = f"{dataset_folder}/{secrets.token_hex(8)}"

    def check_wanted() -> None:
        if not storage.exists(_marker(dataset_folder)):
            raise Unavailable("storage_unavailable", "The import's files were removed meanwhile.")

    def keep(number: int, piece: pl.DataFrame) -> None:
        check_wanted()
        write_piece(storage, _piece(folder, number), piece)

    def read(file: BinaryIO) -> Table:
        constants = partition_of(key, path)
        return read_file(file, options, keep, max_bytes=_MAX_BYTES, like=like, constants=constants)

    try:
        table = _read(source, key, read)
        check_wanted()
    except BaseException:
        with suppress(Unavailable):
            storage.clear(folder)
        raise
    return {key: _Imported(**vars(table), folder=folder)} if table else {}


def _read(source: Storage, key: str, read: Callable[[BinaryIO], Table]) -> Table | None:
    """None for a file with no rows, as Spark writes for an empty partition."""
    try:
        with tempfile.TemporaryFile() as copy:
            source.download(key, copy)
            return read(copy)
    except OSError as error:
        detail = f"There is no room for {named(key)} in the temporary folder (TMPDIR): {error}."
        raise Unavailable("storage_unavailable", detail) from error
    except Problem as problem:
        if problem.code == "no_rows":
            return None
        raise type(problem)(problem.code, f"{named(key)}: {problem.detail}") from problem


def _file_notes(listing: Listing, tables: Tables) -> Iterator[Note]:
    yield Note(code="files_imported", message=f"Made from {named(*tables)}.")
    if skipped := [key for key in listing.tables if key not in tables] + listing.others:
        message = f"Left out what is empty, hidden, or not Parquet or CSV: {named(*skipped)}."
        yield Note(code="files_skipped", message=message)


def _marker(dataset_folder: str) -> str:
    return f"{dataset_folder}/{_OPEN}/marker"


def _piece(folder: str, number: int) -> str:
    return f"{folder}/{number}.parquet"
