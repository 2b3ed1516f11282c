"""Typing a source piece by piece, in bounded memory.

The first batch suggests how to read each column, and the others are read that way in parallel
while their cells are tallied. If the whole tally then says otherwise, the source is read again.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

import polars as pl

from gradserve import limits
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType, ReadOptions
from gradserve.tables.formats.source import Batch, Load, Source
from gradserve.tables.refusals import refusing_damage
from gradserve.tables.rows.names import is_unnamed
from gradserve.tables.values.cells import filled_rows, to_frame
from gradserve.tables.values.columns import (
    Converted,
    check_cell_length,
    convert,
    describe_fault,
    quote_cell,
)
from gradserve.tables.values.readings import Reading, currencies, decide
from gradserve.tables.values.tallies import TEXT, Tally, tally
from gradserve.threads import in_order

T = TypeVar("T")

_THREADS = 3  # polars spreads each parse over the cores; these only keep it fed while others wait


@dataclass(frozen=True)
class Task:
    """A source, and what is wanted of each of its columns."""

    source: Source
    names: list[str]
    wanted: list[ColumnType | None]
    options: ReadOptions
    scoring: bool  # only the wanted columns are read, and every row and cell is passed on
    # By position, the labels that earlier batches showed to be tidy text and nothing else.
    familiar: dict[int, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Readings:
    readings: list[Reading]
    positions: list[int]  # the columns that a piece holds


@dataclass(frozen=True)
class TypedBatch:
    number: int
    cells: list[pl.Series]  # every column, as the file has it
    typed: pl.DataFrame
    sound: bool  # every cell fitted the plan


@dataclass
class Evidence:
    """What a reading of the source, or of one batch, has shown."""

    plan: Readings
    counts: Sequence[dict[str, int]]
    culprits: dict[int, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    empty_rows: int = 0


@dataclass(frozen=True)
class Verdict:
    plan: Readings
    counts: list[Tally]
    problems: dict[int, str]  # by position
    notes: list[Note]
    empty_rows: int


@dataclass(frozen=True)
class Consumer(Generic[T]):
    """`prepare` runs on any thread; `accept` gets its results in order, from 0 on each pass."""

    prepare: Callable[[TypedBatch], T]
    accept: Callable[[int, T], None]


def read_pieces(task: Task, consumer: Consumer[T]) -> Verdict:
    found, counts = _read_once(task, None, consumer)
    plan = _plan(task, counts)
    if plan != found.plan:
        found, _ = _read_once(task, plan, consumer)
    problems = {
        position: describe_fault(
            task.names[position],
            plan.readings[position],
            found.culprits.get(position),
            currencies(counts[position]),
            scoring=task.scoring,
        )
        for position in plan.positions
        if plan.readings[position].fault or position in found.culprits
    }
    notes = [*task.source.late_notes, *task.source.notes, *found.notes]
    return Verdict(plan, counts, problems, notes, found.empty_rows)


def _plan(task: Task, counts: Sequence[Tally]) -> Readings:
    readings = decide(counts, task.wanted, task.options, task.source.decimal)
    # An empty column with no name is what a separator at the end of each line leaves.
    positions = [
        position
        for position, cell in enumerate(task.source.header)
        if task.wanted[position]
        or not (task.scoring or (is_unnamed(cell) and not counts[position].total()))
    ]
    return Readings(readings, positions)


def _read_once(
    task: Task, plan: Readings | None, consumer: Consumer[T]
) -> tuple[Evidence, list[Tally]]:
    def work(plan: Readings | None, number: int, load: Load) -> tuple[Evidence, T]:
        with refusing_damage():
            found, piece = _read_batch(task, plan, number, load)
        return found, consumer.prepare(piece)

    loads = enumerate(_guarded(task.source.loads()))
    whole, prepared = work(plan, *next(loads))
    consumer.accept(0, prepared)
    counts = [Tally(column) for column in whole.counts]
    with ThreadPoolExecutor(_THREADS) as pool:
        tasks = (partial(work, whole.plan, number, load) for number, load in loads)
        for number, (found, prepared) in enumerate(in_order(pool, tasks, _THREADS), start=1):
            consumer.accept(number, prepared)
            for total, column in zip(counts, found.counts, strict=True):
                for kind, cells in column.items():
                    total[kind] += cells
            whole.culprits = found.culprits | whole.culprits
            whole.notes += found.notes
            whole.empty_rows += found.empty_rows
    return whole, counts


def _read_batch(
    task: Task, plan: Readings | None, number: int, load: Load
) -> tuple[Evidence, TypedBatch]:
    batch = load(_known_decimals(task, plan))
    counts: dict[int, dict[str, int]] = {}
    if plan is None:
        first = [_tally(task, batch, position) for position in range(len(task.names))]
        plan, counts = _plan(task, first), dict(enumerate(first))

    typed, culprits = {}, {}
    for position in plan.positions:
        cells, name = batch.columns[position], task.names[position]
        converted = _convert(task, batch, position, plan.readings[position])
        typed[name] = converted.values
        if converted.counts is not None:
            counts.setdefault(position, converted.counts)
        if converted.culprit is not None:
            place = f"in {task.source.unit} {batch.lines[converted.culprit]}"
            culprits[position] = quote_cell(cells, converted.culprit, place)
    frame = to_frame(typed, len(batch.lines))

    # With one column, an empty line can only be a row whose value is blank.
    if not task.scoring and len(task.names) > 1 and all(v.has_nulls() for v in typed.values()):
        filled = filled_rows(batch.columns)
        frame = frame if filled is None else frame.filter(filled)
    all_counts = [
        counts[position] if position in counts else _tally(task, batch, position)
        for position in range(len(task.names))
    ]
    sound = not culprits and not any(plan.readings[position].fault for position in plan.positions)
    found = Evidence(plan, all_counts, culprits, list(batch.notes), len(batch.lines) - frame.height)
    return found, TypedBatch(number, batch.columns, frame, sound)


def _convert(task: Task, batch: Batch, position: int, reading: Reading) -> Converted:
    """A category repeats its labels, so most batches hold none that has not been examined."""
    cells, familiar = batch.columns[position], task.familiar.setdefault(position, set())
    is_text = reading.type == "category" and cells.dtype == pl.String
    labels = cells.unique().drop_nulls() if is_text and len(familiar) <= limits.TERMS else None
    if labels is not None and familiar.issuperset(labels.to_list()):
        return Converted(cells, counts={TEXT: cells.count()})
    converted = convert(cells, reading, task.options)
    check_cell_length([task.names[position]], converted.values)
    if labels is None or converted.values is not cells:
        return converted
    if tally(labels, None, task.options)[TEXT] < len(labels):
        return converted
    familiar.update(labels.to_list())
    return Converted(cells, counts={TEXT: cells.count()})


def _tally(task: Task, batch: Batch, position: int) -> Tally:
    cells, wanted = batch.columns[position], task.wanted[position]
    if wanted == "category":
        return Tally()
    # When scoring, the other columns are tallied too: they may show the file's decimal mark.
    if task.scoring and not wanted and cells.dtype not in (pl.String, pl.Struct):
        return Tally()
    return tally(cells, wanted, task.options)


def _known_decimals(task: Task, plan: Readings | None) -> dict[int, str]:
    if plan is None or task.scoring or task.options.missing_values:
        return {}
    return {
        position: reading.convention
        for position, reading in enumerate(plan.readings)
        if reading.type == "number" and reading.proven and reading.convention and not reading.fault
    }


def _guarded(loads: Iterator[Load]) -> Iterator[Load]:
    with refusing_damage():
        yield from loads
