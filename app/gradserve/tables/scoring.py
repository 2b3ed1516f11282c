"""Reading rows to score: only a model's features, with the types that it was trained on."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, Problem, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.batches import TypedBatch
from gradserve.tables.conventions import NO_CONVENTIONS, Conventions, Style
from gradserve.tables.formats.detection import open_source
from gradserve.tables.formats.documents import document_source, feature_values, nested_cell
from gradserve.tables.formats.shapes import plain_table
from gradserve.tables.formats.source import PIECE_BYTES, ReadRequest
from gradserve.tables.notes import reading_notes
from gradserve.tables.passes import Consumer, read_pieces
from gradserve.tables.refusals import no_rows, refusing_damage
from gradserve.tables.rows.lines import left_out
from gradserve.tables.rows.names import column_names, distinct_names, find_features, repeated_names
from gradserve.tables.rows.totals import Ledger, labelled_rows
from gradserve.tables.tasks import make_task
from gradserve.tables.values.cells import as_text, from_values, labels, split, to_frame
from gradserve.tables.values.columns import check_cell_length, quote_cell, respelled
from gradserve.tables.values.dates import read_dates
from gradserve.tables.values.numbers import plain_numbers, read_numbers

_EXPECTED = {"number": "a finite number, such as 1.5", "date": "a date, such as 2024-01-31"}


def score_file(
    file: BinaryIO,
    options: ReadOptions,
    types: Mapping[str, ColumnType],
    each: Callable[[int, pl.DataFrame, pl.DataFrame], None],
    *,
    max_bytes: int,
    piece_bytes: int = PIECE_BYTES,
    like: Conventions = NO_CONVENTIONS,
) -> list[Note]:
    """Calls `each(number, cells, typed)` for every piece, in order.

    `cells` has the file's own columns and `typed` those of `types`. If the file has to be read
    again, the numbers start again from 0.
    """
    request = ReadRequest(options, max_bytes, piece_bytes, types, like)
    source = open_source(file, request)
    names, header = column_names(source.header), distinct_names(source.header)
    found = find_features(types, names, "The file")
    ours = {theirs: feature for feature, theirs in found.items()}
    if twice := [
        n for n in repeated_names(source.header) if n in ours and ours[n] not in like.repeated
    ]:
        detail = f"More than one column is named {quoted(*twice)}. Give each a name of its own."
        raise Invalid("duplicate_column", detail)
    rows, sound = 0, True

    def accept(number: int, piece: TypedBatch) -> None:
        nonlocal rows, sound
        rows += piece.typed.height
        # After an unsound piece, this pass can only end in a refusal or in another pass.
        sound = piece.sound and (sound or not number)
        if sound:
            shown = [
                cells if source.has_schema and cells.dtype.is_numeric() else as_text(cells)
                for cells in piece.cells.values()
            ]
            typed = {name: piece.typed.get_column(name) for name in types}
            own = pl.DataFrame(dict(zip(header, shown, strict=True)))
            each(number, own, to_frame(typed, piece.typed.height))

    styles = {name: replace(style, literal=False) for name, style in like.styles(types).items()}
    task = make_task(source, [ours.get(name, name) for name in names], styles, request)
    verdict = read_pieces(task, Consumer(lambda piece: piece, accept))
    for problem in verdict.problems.values():
        raise Invalid("unreadable_cell", problem)
    if not rows:
        raise no_rows()
    return reading_notes(task, verdict)


def typed_json(
    data: object, types: Mapping[str, ColumnType], like: Conventions = NO_CONVENTIONS
) -> pl.DataFrame:
    """Parsed JSON, in any shape that a table may have, as a piece of the features in `types`."""
    data, epoch = plain_table(data, types)
    height, values = feature_values(data, list(types))
    styles = like.styles(types)
    # One row is mostly a fixed cost for each conversion, so like columns share one.
    groups: dict[Hashable, list[str]] = {}
    for name, style in styles.items():
        groups.setdefault(name if height >= 100 or style.spellings else style, []).append(name)
    typed: dict[str, pl.Series] = {}
    with refusing_damage():
        for group in groups.values():
            style = styles[group[0]]
            style = replace(style, epoch=epoch) if epoch and style.type == "date" else style
            stacked = _typed(group, height, values, style, like.missing_values)
            typed |= {name: stacked.slice(n * height, height) for n, name in enumerate(group)}
    return to_frame({name: typed[name] for name in types}, height)


def without_totals(
    table: pl.DataFrame, data: object, types: Mapping[str, ColumnType], options: ReadOptions
) -> tuple[pl.DataFrame, list[Note]]:
    """The piece that `typed_json` made of `data`, less the rows that a file would lose."""
    if options.keep_totals:
        return table, []
    ledger, numbers = Ledger(), [values for values in table if values.dtype == pl.Float64]
    with suppress(Problem):  # the columns that the model does not need cause no refusal
        for load in document_source(
            data, ReadRequest(options, limits.JSON_BYTES, features=types)
        ).loads():
            batch = load({})
            words = [cells for cells in batch.columns if not cells.dtype.is_numeric()]
            own = [values.slice(batch.lines[0] - 1, len(batch.lines)) for values in numbers]
            ledger.add(own, labelled_rows(words, batch.lines))
    if not (totals := ledger.totals()):
        return table, []
    is_total = pl.int_range(1, pl.len() + 1).is_in([row.line for row in totals])
    return table.filter(~is_total), [left_out("total_rows", totals, "record", "as totals")]


def conformed(
    piece: pl.DataFrame, types: Mapping[str, ColumnType], like: Conventions
) -> pl.DataFrame:
    """A dataset's piece, which was read with no model in mind, as the model would have read it."""
    stored = {"number": pl.Float64, "category": pl.String, "date": pl.Datetime}
    typed = piece.to_dict()
    for name, style in like.styles(types).items():
        cells = typed[name].rename("")
        if cells.dtype != stored[style.type]:
            values = (cells if cells.dtype == pl.Float64 else cells.cast(pl.String)).to_list()
            typed[name] = typed_json({name: values}, {name: style.type}, like).to_series()
        elif style.type == "category":
            typed[name] = respelled(labels(cells, like.missing_values), style)
        else:
            typed[name] = _quantities(cells, style, like.missing_values)[0]
    return to_frame(typed, piece.height)


def _typed(
    names: list[str],
    height: int,
    columns: Mapping[str, list[object]],
    style: Style,
    blanks: list[str],
) -> pl.Series:
    """The named columns end to end, as values of one type."""
    if len(names) == 1:
        values = columns[names[0]]
    else:
        values = [value for name in names for value in columns[name]]
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        row = next(row for row, value in enumerate(values) if isinstance(value, list | dict))
        raise nested_cell(names[row // height], row % height + 1)
    cells = from_values(values, kinds)
    if style.type == "category":
        levels = labels(cells, blanks)
        check_cell_length(names, levels)
        return respelled(levels, style)
    read, misfits = _quantities(cells, style, blanks)
    if misfits:
        row = min(misfits)
        cell = quote_cell(cells, row, f"in record {row % height + 1}")
        unit = style.notation or style.unit
        needed = _EXPECTED[style.type] + (f", in {unit}" if unit else "")
        raise Invalid(
            "unreadable_cell",
            f"Column {quoted(names[row // height])} needs {needed}, not {cell}.",
        )
    return read


def _quantities(cells: pl.Series, style: Style, blanks: list[str]) -> tuple[pl.Series, set[int]]:
    """The values, and the rows that have none. What a program writes, 1.234 or 2024-01-02, has one
    meaning; only what a person would write is read as the training file was."""
    read = read_numbers if style.type == "number" else read_dates
    usual = read(cells, replace(style, convention=None), blanks)
    misfits = set() if usual.misfits is None else set(usual.misfits)
    text = split(cells)[1] if style.convention == "," else None
    if style.convention in (None, ".") or (text is None and not misfits):
        return usual.values, misfits
    earlier = read(cells, style, blanks)
    misfits &= set() if earlier.misfits is None else set(earlier.misfits)
    if text is None:
        return usual.values.fill_null(earlier.values), misfits
    plain = plain_numbers(text.str.strip_chars(), ".").is_not_null()
    return usual.values.zip_with(plain, earlier.values.fill_null(usual.values)), misfits
