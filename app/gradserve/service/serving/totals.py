"""Adding up some work over rows, however they come: as a file, as JSON, or stored."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Generic, Protocol, Self, TypeVar

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.fitting.rows import Readable, Rows
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import get_contents, unless_deleted
from gradserve.service.datasets.uploads import Upload
from gradserve.service.jobs.passes import stored_rows
from gradserve.tables import (
    Conventions,
    check_alike,
    conformed,
    matching_names,
    score_file,
    typed_json,
    without_totals,
)


class Adds(Protocol):
    def __add__(self, later: Self, /) -> Self: ...


Total = TypeVar("Total", bound=Adds)


@dataclass(frozen=True)
class Work(Generic[Total]):
    types: Mapping[str, ColumnType]  # the columns that it needs
    like: Conventions  # how to read them
    of_piece: Callable[[pl.DataFrame], Total]
    optional: str | None = None  # one more column, if the rows have it, in whatever type


def add_up(backend: Backend, rows: Upload | str, work: Work[Total]) -> tuple[Total, list[Note]]:
    """With the reader's notes. A text is a stored dataset's id."""
    if isinstance(rows, str):
        with unless_deleted(backend, rows):
            return add_up_stored(stored_rows(backend, get_contents(backend, rows)), work), []
    if rows.file is None:
        table = typed_json(rows.data, work.types, work.like)
        with suppress(Invalid):
            if work.optional:
                table = table.hstack(typed_json(rows.data, {work.optional: "category"}))
        table, notes = without_totals(table, rows.data, work.types, rows.options)
        return work.of_piece(table), notes
    totals: list[Total] = []

    def each(number: int, cells: pl.DataFrame, typed: pl.DataFrame) -> None:
        if work.optional in cells.columns:
            typed = typed.hstack([cells.get_column(work.optional)])
        own = work.of_piece(typed)
        totals[:] = [totals[0] + own if number else own]  # the reader may start again

    limit = backend.settings.max_upload_bytes
    notes = score_file(rows.file, rows.options, work.types, each, max_bytes=limit, like=work.like)
    return totals[0], notes


def add_up_stored(rows: Rows, work: Work[Total]) -> Total:
    every, columns = [profile.name for profile in rows.profiles], _stored_names(rows, work)
    if work.optional in every:
        columns[work.optional] = work.optional
    columns = columns or {every[0]: every[0]}
    total: Total = rows.reduce([*columns.values()], partial(_of_piece, work, [*columns]), add)
    return total


def _stored_names(rows: Rows, work: Work[Total]) -> dict[str, str]:
    """The dataset's name for each needed column, if it holds them all in a form that will do."""
    profiles = {profile.name: profile for profile in rows.profiles}
    found = matching_names(work.types, profiles)
    for name, style in work.like.styles(work.types).items():
        if name not in found:
            raise Invalid("missing_feature", f"The dataset has no column {quoted(name)}.")
        settled = style.type == "category" or (style.type == "date" and style.convention)
        if (problem := profiles[found[name]].problem) and not settled:
            raise Invalid("unreadable_column", problem)
        check_alike(name, rows.conventions.columns.get(found[name], style), style)
    return found


def _of_piece(work: Work[Total], names: list[str], piece: Readable) -> Total:
    table = piece.read()
    table.columns = names
    return work.of_piece(conformed(table, work.types, work.like))
