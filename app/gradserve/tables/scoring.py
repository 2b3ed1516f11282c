"""Reading rows to score: only a model's features, with the types that it was trained on."""

from collections.abc import Callable, Mapping
from typing import BinaryIO

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.batches import Consumer, Task, TypedBatch, read_pieces
from gradserve.tables.formats.detection import open_source
from gradserve.tables.formats.documents import feature_values, nested_cell
from gradserve.tables.formats.source import PIECE_BYTES, Request
from gradserve.tables.notes import reading_notes
from gradserve.tables.refusals import no_rows, refusing_damage
from gradserve.tables.rows.names import check_distinct, check_features, column_names, distinct_names
from gradserve.tables.values.cells import as_text, from_values, labels, to_frame
from gradserve.tables.values.columns import check_cell_length, quote_cell
from gradserve.tables.values.dates import read_dates
from gradserve.tables.values.numbers import read_numbers

_EXPECTED = {"number": "a finite number, such as 1.5", "date": "a date, such as 2024-01-31"}


def score_file(
    file: BinaryIO,
    options: ReadOptions,
    types: Mapping[str, ColumnType],
    each: Callable[[int, pl.DataFrame, pl.DataFrame], None],
    *,
    max_bytes: int,
    piece_bytes: int = PIECE_BYTES,
) -> list[Note]:
    """Calls `each(number, cells, typed)` for every piece, in order.

    `cells` has the file's own columns and `typed` those of `types`. If the file has to be read
    again, the numbers start again from 0.
    """
    source = open_source(file, Request(options, max_bytes, piece_bytes, types))
    names, header = column_names(source.header), distinct_names(source.header)
    check_features(types, names, "The file")
    check_distinct(name for name in names if name in types)
    rows, sound = 0, True

    def accept(number: int, piece: TypedBatch) -> None:
        nonlocal rows, sound
        rows += piece.typed.height
        # After an unsound piece, this pass can only end in a refusal or in another pass.
        sound = piece.sound and (sound or not number)
        if sound:
            shown = [
                cells if source.has_schema and cells.dtype.is_numeric() else as_text(cells)
                for cells in piece.cells
            ]
            typed = {name: piece.typed.get_column(name) for name in types}
            own = pl.DataFrame(dict(zip(header, shown, strict=True)))
            each(number, own, to_frame(typed, piece.typed.height))

    task = Task(source, names, [types.get(name) for name in names], options, scoring=True)
    verdict = read_pieces(task, Consumer(lambda piece: piece, accept))
    for problem in verdict.problems.values():
        raise Invalid("unreadable_cell", problem)
    if not rows:
        raise no_rows()
    return reading_notes(task, verdict)


def typed_json(data: object, types: Mapping[str, ColumnType]) -> pl.DataFrame:
    """Parsed JSON, records or columns, as a piece of the features in `types`."""
    height, values = feature_values(data, list(types))
    typed: dict[str, pl.Series] = {}
    with refusing_damage():
        for type in set(types.values()):
            names = [name for name in types if types[name] == type]
            # One row is mostly a fixed cost for each conversion, so like columns share one.
            for group in [names] if height < 100 else [[name] for name in names]:
                stacked = _typed(group, height, values, type)
                typed |= {name: stacked.slice(n * height, height) for n, name in enumerate(group)}
    return to_frame({name: typed[name] for name in types}, height)


def _typed(
    names: list[str], height: int, columns: Mapping[str, list[object]], wanted: ColumnType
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
    if wanted == "category":
        levels = labels(cells, ())
        check_cell_length(names, levels)
        return levels
    read = read_numbers(cells, ".", ()) if wanted == "number" else read_dates(cells, None, ())
    if read.misfits is not None:
        row = read.misfits[0]
        cell = quote_cell(cells, row, f"in record {row % height + 1}")
        raise Invalid(
            "unreadable_cell",
            f"Column {quoted(names[row // height])} needs {_EXPECTED[wanted]}, not {cell}.",
        )
    return read.values
