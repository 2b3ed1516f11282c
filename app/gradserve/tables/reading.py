"""Reading a dataset: every column, with the types worked out from the cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import BinaryIO

import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.tables.batches import Consumer, Task, TypedBatch, Verdict, read_pieces
from gradserve.tables.formats.detection import open_source
from gradserve.tables.formats.documents import document_source
from gradserve.tables.formats.source import PIECE_BYTES, Request, Source
from gradserve.tables.notes import reading_notes, table_notes
from gradserve.tables.profiles import Profile, merge_profiles, profile
from gradserve.tables.refusals import no_rows
from gradserve.tables.rows.names import check_distinct, column_names, is_unnamed, near_name

# Stores piece number i. It is called from several threads, and again with the same number if the
# file has to be read again.
Keep = Callable[[int, pl.DataFrame], None]


@dataclass(frozen=True)
class Table:
    piece_rows: list[int]
    profiles: list[Profile]
    notes: list[Note]


def read_file(
    file: BinaryIO,
    options: ReadOptions,
    keep: Keep,
    *,
    max_bytes: int,
    piece_bytes: int = PIECE_BYTES,
) -> Table:
    """Reads a seekable file of any supported format. `max_bytes` caps its expanded size."""
    return _read(open_source(file, Request(options, max_bytes, piece_bytes)), options, keep)


def read_json(data: object, options: ReadOptions, keep: Keep) -> Table:
    """Reads parsed JSON: records, or columns."""
    return _read(document_source(data, Request(options, limits.JSON_BYTES)), options, keep)


def _read(source: Source, options: ReadOptions, keep: Keep) -> Table:
    names = column_names(source.header)
    check_distinct(names)
    if unknown := [name for name in options.types if name not in names]:
        detail = f"`types` names {quoted(*unknown)}, which the table lacks."
        raise Invalid("unknown_column", detail + near_name(unknown[0], names))
    piece_rows: list[int] = []
    profiles: list[Profile] = []

    def prepare(piece: TypedBatch) -> tuple[int, list[Profile]]:
        keep(piece.number, piece.typed)
        return piece.typed.height, profile(piece.typed)

    def accept(number: int, prepared: tuple[int, list[Profile]]) -> None:
        rows, columns = prepared
        piece_rows[number:] = [rows]
        profiles[:] = merge_profiles(profiles, columns) if number else columns

    task = Task(source, names, [options.types.get(name) for name in names], options, scoring=False)
    verdict = read_pieces(task, Consumer(prepare, accept))
    if not sum(piece_rows) or not profiles:
        raise no_rows()
    profiles = [
        _completed(column, position, source, verdict)
        for position, column in zip(verdict.plan.positions, profiles, strict=True)
    ]
    return Table(piece_rows, profiles, [*reading_notes(task, verdict), *table_notes(profiles)])


def _completed(column: Profile, position: int, source: Source, verdict: Verdict) -> Profile:
    """Adds what the pieces cannot show."""
    if problem := verdict.problems.get(position):
        seemed = verdict.plan.readings[position].type
        column = Profile(column.name, seemed, column.rows, column.missing, problem=problem)
    return replace(column, unnamed=True) if is_unnamed(source.header[position]) else column
