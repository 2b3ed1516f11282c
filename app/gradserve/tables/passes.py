"""Typing a source piece by piece, in bounded memory.

The first batch suggests how to read each column, and the others are read that way in parallel
while their cells are tallied. If the whole tally then says otherwise, or some rows prove to be
totals, the source is read again.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import polars as pl

from gradserve.errors import quoted
from gradserve.schemas.base import Note
from gradserve.tables.batches import Evidence, ReadingPlan, Task, TypedBatch, make_plan, read_batch
from gradserve.tables.formats.source import Load
from gradserve.tables.refusals import refusing_damage
from gradserve.tables.rows.lines import Row, left_out
from gradserve.tables.rows.totals import Ledger
from gradserve.tables.values.columns import describe_fault
from gradserve.tables.values.tallies import Tally
from gradserve.threads import in_order

T = TypeVar("T")

_THREADS = 3  # polars spreads each parse over the cores; these only keep it fed while others wait


@dataclass(frozen=True)
class Verdict:
    plan: ReadingPlan
    counts: list[Tally]
    problems: dict[int, str]  # by position
    notes: list[Note]
    empty_rows: int
    totals: list[Row]


@dataclass(frozen=True)
class Consumer(Generic[T]):
    """`prepare` runs on any thread; `accept` gets its results in order, from 0 on each pass."""

    prepare: Callable[[TypedBatch], T]
    accept: Callable[[int, T], None]


def read_pieces(task: Task, consumer: Consumer[T]) -> Verdict:
    found, counts, ledger = _read_once(task, None, consumer)
    plan = make_plan(task, counts)
    if plan != found.plan:
        found, _, ledger = _read_once(task, plan, consumer)
    if totals := ledger.totals():
        return read_pieces(replace(task, totals=totals), consumer)
    problems = {
        position: f"Column {quoted(task.names[position])} {found.lost[position]}"
        if position in found.lost
        else describe_fault(
            task.names[position],
            plan.readings[position],
            found.culprits.get(position),
            counts[position],
            scoring=task.scoring,
        )
        for position in plan.positions
        if plan.readings[position].fault or position in found.culprits
    }
    unit, notes = task.source.unit, [*task.source.late_notes, *task.source.notes]
    if found.header_copies:
        notes.append(left_out("repeated_header", found.header_copies, unit, "as headers"))
    if task.totals:
        notes.append(left_out("total_rows", task.totals, unit, "as totals"))
    return Verdict(plan, counts, problems, notes + found.notes, found.empty_rows, task.totals)


def _read_once(
    task: Task, plan: ReadingPlan | None, consumer: Consumer[T]
) -> tuple[Evidence, list[Tally], Ledger]:
    task, ledger = replace(task, familiar={}), Ledger()

    def work(plan: ReadingPlan | None, number: int, load: Load) -> tuple[Evidence, TypedBatch, T]:
        with refusing_damage():
            found, piece = read_batch(task, plan, number, load)
        return found, piece, consumer.prepare(piece)

    def accept(piece: TypedBatch, prepared: T) -> None:
        consumer.accept(piece.number, prepared)
        # A label makes its column text in every piece, or else the source is read again.
        if task.seeks_totals and (task.scoring or pl.String in piece.typed.dtypes):
            numbers = [values for values in piece.typed.get_columns() if values.dtype == pl.Float64]
            ledger.add(numbers, piece.labelled)

    loads = enumerate(_guarded(task.source.loads()))
    whole, piece, prepared = work(plan, *next(loads))
    accept(piece, prepared)
    counts = [Tally(column) for column in whole.counts]
    with ThreadPoolExecutor(_THREADS) as pool:
        tasks = (partial(work, whole.plan, number, load) for number, load in loads)
        for found, piece, prepared in in_order(pool, tasks, _THREADS):
            accept(piece, prepared)
            for total, column in zip(counts, found.counts, strict=True):
                for kind, cells in column.items():
                    total[kind] += cells
            whole.extend(found)
    return whole, counts, ledger


def _guarded(loads: Iterator[Load]) -> Iterator[Load]:
    with refusing_damage():
        yield from loads
