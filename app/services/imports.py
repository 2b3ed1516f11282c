"""Making a dataset of files that are already in storage, as a background job."""

import re
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from operator import or_

import polars as pl

from app.errors import Invalid, Problem, Unavailable, quoted
from app.schemas.base import Note
from app.schemas.datasets import ColumnType, Dataset, ReadOptions
from app.services.backend import Backend
from app.services.contents import Contents, folder_of
from app.services.datasets import dataset_of
from app.services.jobs import Ending, Job, check_room
from app.services.passes import run_pass
from app.services.retries import NO_RETRY, Retry, once
from app.settings import Settings
from app.store import queue, records
from app.store.pieces import write_piece
from app.store.records import Record
from app.store.signals import WORK
from app.store.storage import Storage
from app.store.tables import datasets
from app.tabular import Profile, Table, merge_profiles, read_file

_TABLE = re.compile(r"\.(parquet|pq|(csv|tsv)(\.gz)?)$", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)[._]")  # such as the _SUCCESS and _temporary of Spark
_MAX_BYTES = 2**63  # these files are the operator's own, and the point is that they are large


def submit_import(
    backend: Backend, path: str, name: str | None, options: ReadOptions, retry: Retry = NO_RETRY
) -> Dataset:
    def make() -> Record:
        _files_under(backend.settings, path)
        job = {"name": name or path, "path": path, "read": options.model_dump()}
        with backend.database.write((WORK, "import")) as connection:
            check_room(backend, connection, queue.IMPORT)
            values = {"status": "queued", "options": job, **asdict(retry)}
            return records.insert(connection, datasets, **values)

    return dataset_of(once(backend, datasets, retry, make))


def run_import(backend: Backend, record: Record, job: Job) -> Ending:
    source, keys = _files_under(backend.settings, record.options["path"])
    folder = f"{folder_of(record.id)}/{record.attempt}"  # a stalled worker writes elsewhere
    files = [_File(key, f"{folder}/{number}") for number, key in enumerate(keys)]
    options = ReadOptions.model_validate(record.options["read"])

    def read(some: list[_File], how: ReadOptions, start: float, end: float) -> dict[str, Table]:
        work = partial(_import_file, source, backend.storage, how)
        return run_pass(backend.settings, work, some, or_, job.stage(start, end))

    tables = read(files, options, 0, 0.9)
    columns = _columns(tables)
    types = {name: _common_type(profiles) for name, profiles in columns.items()}
    odd = [f for f in files if any(_stored_as(p) != types[p.name] for p in tables[f.key].profiles)]
    if odd:
        tables |= read(odd, options.model_copy(update={"types": types}), 0.9, 1)
    piece_rows = {
        file.piece(number): rows
        for file in files
        for number, rows in enumerate(tables[file.key].piece_rows)
    }
    profiles = [
        _whole(first, again)
        for first, again in zip(columns.values(), _columns(tables).values(), strict=True)
    ]
    notes = [
        note.model_copy(update={"message": f"{quoted(key)}: {note.message}"})
        for key, table in tables.items()
        for note in table.notes
    ]
    found = Note(code="files_imported", message=f"Made from {quoted(*keys)}.")
    contents = Contents(piece_rows=piece_rows, profiles=profiles)
    return Ending(values=contents.record([found, *notes[:100]]))


def tidy_import(backend: Backend, lease: queue.Lease) -> None:
    """Remove the files of attempts that came to nothing."""
    with backend.database.read() as connection:
        record = records.find(connection, datasets, lease.id)
    if record is None or record.status in ("failed", "cancelled"):
        backend.storage.clear(folder_of(lease.id))
        return
    for attempt in range(1, record.attempt):
        backend.storage.clear(f"{folder_of(lease.id)}/{attempt}")


@dataclass(frozen=True)
class _File:
    key: str
    stem: str

    def piece(self, number: int) -> str:
        return f"{self.stem}-{number}.parquet"


def _files_under(settings: Settings, path: str) -> tuple[Storage, list[str]]:
    if not settings.import_url:
        raise Invalid("import_disabled", "To import by path, set GRADSERVE_IMPORT_URL.")
    source, path = Storage.at(settings.import_url), path.removesuffix("/")
    outside = Invalid("bad_path", f"{quoted(path)} must be a plain path inside the import folder.")
    if path and any(
        re.fullmatch(r"\.{0,2}|.*[\\\x00-\x1f\x7f].*", p, re.S) for p in path.split("/")
    ):
        raise outside
    if not source.holds(path):
        raise outside
    if _TABLE.search(path) and source.exists(path):
        return source, [path]
    below = [key for key in source.keys(path) if not _HIDDEN.search(key[len(path) :])]
    keys = [key for key in below if _TABLE.search(key)]
    if not all(map(source.holds, keys)):
        raise outside
    if not keys:
        raise Invalid("no_files", f"There is no Parquet or CSV file under {quoted(path)}.")
    return source, keys


def _import_file(
    source: Storage, storage: Storage, options: ReadOptions, file: _File
) -> dict[str, Table]:
    def keep(number: int, piece: pl.DataFrame) -> None:
        write_piece(storage, file.piece(number), piece)

    with tempfile.TemporaryFile() as copy:
        source.download(file.key, copy)
        copy.seek(0)
        try:
            return {file.key: read_file(copy, options, keep, max_bytes=_MAX_BYTES)}
        except Unavailable:
            raise
        except Problem as problem:
            raise Invalid(problem.code, f"{quoted(file.key)}: {problem.detail}") from problem


def _columns(tables: dict[str, Table]) -> dict[str, list[Profile]]:
    """Each column's profile in every file."""
    first, table = next(iter(tables.items()))
    columns: dict[str, list[Profile]] = {profile.name: [] for profile in table.profiles}
    for key, table in tables.items():
        if differing := sorted(set(columns) ^ {profile.name for profile in table.profiles}):
            detail = f"{quoted(first)} and {quoted(key)} differ in columns: {quoted(*differing)}."
            raise Invalid("columns_differ", detail)
        for profile in table.profiles:
            problem = profile.problem and f"{quoted(key)}: {profile.problem}"
            columns[profile.name].append(replace(profile, problem=problem))
    return columns


def _stored_as(profile: Profile) -> ColumnType:
    return "category" if profile.problem else profile.type


def _common_type(profiles: list[Profile]) -> ColumnType:
    """Text can hold whatever the files disagree about. A file of blanks has no say."""
    types = {_stored_as(profile) for profile in profiles if profile.missing < profile.rows}
    return types.pop() if len(types) == 1 else "category"


def _whole(first: list[Profile], again: list[Profile]) -> Profile:
    """A column over all files, keeping any problem that the first reading found."""
    alike = ([replace(profile, type=_stored_as(profile), problem=None)] for profile in again)
    [whole] = reduce(merge_profiles, alike)
    if spoiled := next((profile for profile in first if profile.problem), None):
        return replace(whole, type=spoiled.type, problem=spoiled.problem)
    return whole
