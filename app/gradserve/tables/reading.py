"""Reading a dataset: every column, with the types worked out from the cells."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import add
from typing import BinaryIO

import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.tables.batches import Task, TypedBatch
from gradserve.tables.conventions import NO_CONVENTIONS, Conventions, Style
from gradserve.tables.formats.detection import open_source
from gradserve.tables.formats.documents import document_source
from gradserve.tables.formats.source import PIECE_BYTES, ReadRequest, Source, with_constants
from gradserve.tables.notes import guess_notes, reading_notes, table_notes
from gradserve.tables.passes import Consumer, Verdict, read_pieces
from gradserve.tables.profiles import Profile, merge_profiles, profile
from gradserve.tables.refusals import no_rows
from gradserve.tables.rows.names import (
    column_meant,
    column_names,
    is_unnamed,
    matching_names,
    near_name,
    repeated_names,
)
from gradserve.tables.tasks import make_task
from gradserve.tables.values.guesses import (
    Clues,
    clues_of,
    retyped,
    with_sentinels,
    with_span,
    with_spellings,
)
from gradserve.tables.values.numbers import numbers_among
from gradserve.tables.values.readings import styles_of

# Stores piece number i. It is called from several threads, and again with the same number if the
# file has to be read again.
Keep = Callable[[int, pl.DataFrame], None]


@dataclass(frozen=True)
class Table:
    piece_rows: list[int]
    profiles: list[Profile]
    notes: list[Note]
    conventions: Conventions


@dataclass(frozen=True)
class _Typed:
    """One reading of a whole source."""

    piece_rows: list[int]
    profiles: list[Profile]
    clues: dict[str, Clues]
    styles: dict[str, Style]  # of the columns that hold values and have no problem
    verdict: Verdict


def read_file(
    file: BinaryIO,
    options: ReadOptions,
    keep: Keep,
    *,
    max_bytes: int,
    piece_bytes: int = PIECE_BYTES,
    like: Conventions = NO_CONVENTIONS,
    constants: Mapping[str, str] | None = None,
) -> Table:
    """Reads a seekable file of any supported format. `max_bytes` caps its expanded size.

    The columns that `like` knows get its names and types, and its reading where they are ambiguous.
    `constants` are more columns, each with the one cell that all its rows have.
    """
    request = ReadRequest(options, max_bytes, piece_bytes, like=like)
    return _read(with_constants(open_source(file, request), constants or {}), request, keep)


def read_json(
    data: object, options: ReadOptions, keep: Keep, like: Conventions = NO_CONVENTIONS
) -> Table:
    """Reads parsed JSON: records, columns, or one of pandas' forms."""
    request = ReadRequest(options, limits.JSON_BYTES, like=like)
    return _read(document_source(data, request), request, keep)


def _read(source: Source, request: ReadRequest, keep: Keep) -> Table:
    names, expected = _expected(source, request)
    task = make_task(source, names, expected, request)
    typed, guessed = _typed(task, keep), dict[str, Style]()
    for guess in (_retyped_or_blanked, _respelled):
        if changes := guess(typed, task):
            guessed |= changes
            styles = [
                changes.get(name, old) for name, old in zip(names, task.expected, strict=True)
            ]
            task = replace(task, expected=styles, totals=typed.verdict.totals)
            typed = _typed(task, keep)
    notes = [
        *guess_notes(guessed),
        *reading_notes(task, typed.verdict),
        *table_notes(typed.profiles),
    ]
    return Table(typed.piece_rows, typed.profiles, notes, _conventions(typed, task, request.like))


def _expected(source: Source, request: ReadRequest) -> tuple[list[str], dict[str, Style]]:
    """The columns' names, and the styles that `types` or earlier rows give to some."""
    names, earlier = column_names(source.header), request.like.columns
    renamed = {theirs: ours for ours, theirs in matching_names(earlier, names).items()}
    names = [renamed.get(name, name) for name in names]
    repeated, known = repeated_names(source.header), set(names)
    types = {
        column_meant(name, known, repeated): type for name, type in request.options.types.items()
    }
    if unknown := [name for name in types if name not in known]:
        detail = f"`types` names {quoted(*unknown)}, which the table lacks."
        raise Invalid("unknown_column", detail + near_name(unknown[0], names))
    expected = {names[0]: Style("category", literal=True)} if source.has_row_names else {}
    expected |= earlier
    for name, type in types.items():
        same = name in earlier and earlier[name].type == type
        expected[name] = replace(earlier[name] if same else Style(type), literal=True)
    return names, expected


def _typed(task: Task, keep: Keep) -> _Typed:
    piece_rows: list[int] = []
    profiles: list[Profile] = []
    clues: list[Clues] = []

    def prepare(piece: TypedBatch) -> tuple[int, list[Profile], list[Clues]]:
        keep(piece.number, piece.typed)
        columns = profile(piece.typed)
        both = zip(columns, piece.typed.get_columns(), strict=True)
        return piece.typed.height, columns, [clues_of(c, v, piece.cells[c.name]) for c, v in both]

    def accept(number: int, prepared: tuple[int, list[Profile], list[Clues]]) -> None:
        rows, columns, found = prepared
        piece_rows[number:] = [rows]
        profiles[:] = merge_profiles(profiles, columns) if number else columns
        clues[:] = map(add, clues, found) if number else found

    verdict = read_pieces(task, Consumer(prepare, accept))
    if not sum(piece_rows) or not profiles:
        raise no_rows()
    placed = list(zip(verdict.plan.positions, profiles, strict=True))
    every = styles_of(verdict.plan.readings, verdict.counts, task.options)
    return _Typed(
        piece_rows,
        [_completed(column, position, task.source, verdict) for position, column in placed],
        {column.name: found for column, found in zip(profiles, clues, strict=True)},
        {c.name: every[p] for p, c in placed if p not in verdict.problems and c.missing < c.rows},
        verdict,
    )


def _completed(column: Profile, position: int, source: Source, verdict: Verdict) -> Profile:
    """Adds what the pieces cannot show."""
    if problem := verdict.problems.get(position):
        seemed = verdict.plan.readings[position].type
        column = Profile(column.name, seemed, column.rows, column.missing, problem=problem)
    return replace(column, unnamed=True) if is_unnamed(source.header[position]) else column


def _retyped_or_blanked(typed: _Typed, task: Task) -> dict[str, Style]:
    fixed = {name for name, style in zip(task.names, task.expected, strict=True) if style}
    bare = {name for name, style in typed.styles.items() if not style.unit} - fixed
    changes = {
        column.name: style
        for column in typed.profiles
        if column.name in bare
        and (style := retyped(column, typed.clues[column.name], task.source.epoch))
    }
    ends = {name: clues.ends for name, clues in typed.clues.items()}
    return changes | with_sentinels(typed.styles | changes, ends)


def _respelled(typed: _Typed, task: Task) -> dict[str, Style]:
    changes = {}
    for column in typed.profiles:
        if column.levels and not typed.styles[column.name].literal:
            style = with_spellings(typed.styles[column.name], column.levels)
            if not column.levels.keys() <= (style.spellings or {}).keys():
                changes[column.name] = style
    return changes


def _conventions(typed: _Typed, task: Task, like: Conventions) -> Conventions:
    options, columns = task.options, dict(like.columns)
    for column in typed.profiles:
        if not (style := typed.styles.get(column.name)):
            continue
        if style.type == "number":
            listed = numbers_among(options.missing_values, style.convention or ".")
            sentinels = tuple(sorted({*style.sentinels, *listed}))
            style = with_span(replace(style, sentinels=sentinels), typed.clues[column.name].ends)
        elif column.levels and not style.literal:
            style = with_spellings(style, column.levels)
        earlier = like.columns.get(column.name, style)
        columns[column.name] = replace(style, convention=style.convention or earlier.convention)
    is_unicode = "utf" in (options.encoding or "utf").lower()
    return Conventions(
        columns=columns,
        missing_values=options.missing_values,
        repeated=repeated_names(task.source.header),
        sheet=task.source.sheet or like.sheet,
        encoding=like.encoding if is_unicode else options.encoding,
        separator=options.separator or like.separator,
        header=like.header if options.header is None else options.header,
        usual_decimal=task.source.decimal,
    )
