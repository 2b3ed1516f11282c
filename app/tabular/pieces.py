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

from app import limits
from app.schemas.base import Note
from app.schemas.datasets import ColumnType, ReadOptions
from app.tabular.cells import filled_rows, to_frame
from app.tabular.columns import Converted, check_cell_length, convert, describe_fault, quote_cell
from app.tabular.names import is_unnamed
from app.tabular.readings import Reading, currencies, decide
from app.tabular.refusals import refusing_damage
from app.tabular.source import Batch, Load, Source
from app.tabular.tallies import TEXT, Tally, tally
from app.threads import in_order

T = TypeVar("T")

_THREADS = 3  # polars spreads each parse over the cores; these only keep it fed while others wait


@dataclass(frozen=True)
class Job:
    """A source, and what is wanted of each of its columns."""

    source: Source
    names: list[str]
    wanted: list[ColumnType | None]
    options: ReadOptions
    scoring: bool  # only the wanted columns are read, and every row and cell is passed on
    # By position, the labels that earlier batches showed to be tidy text and nothing else.
    familiar: dict[int, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    readings: list[Reading]
    positions: list[int]  # the columns that a piece holds


@dataclass(frozen=True)
class Piece:
    number: int
    cells: list[pl.Series]  # every column, as the file has it
    typed: pl.DataFrame
    sound: bool  # every cell fitted the plan


@dataclass
class Findings:
    """What a reading of the source, or of one batch, has shown."""

    plan: Plan
    counts: Sequence[dict[str, int]]
    culprits: dict[int, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    empty_rows: int = 0


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    counts: list[Tally]
    problems: dict[int, str]  # by position
    notes: list[Note]
    empty_rows: int


@dataclass(frozen=True)
class Consumer(Generic[T]):
    """`prepare` runs on any thread; `accept` gets its results in order, from 0 on each pass."""

    prepare: Callable[[Piece], T]
    accept: Callable[[int, T], None]


def read_pieces(job: Job, consumer: Consumer[T]) -> Outcome:
    found, counts = _read_once(job, None, consumer)
    plan = _plan(job, counts)
    if plan != found.plan:
        found, _ = _read_once(job, plan, consumer)
    problems = {
        position: describe_fault(
            job.names[position],
            plan.readings[position],
            found.culprits.get(position),
            currencies(counts[position]),
            scoring=job.scoring,
        )
        for position in plan.positions
        if plan.readings[position].fault or position in found.culprits
    }
    notes = [*job.source.late_notes, *job.source.notes, *found.notes]
    return Outcome(plan, counts, problems, notes, found.empty_rows)


def _plan(job: Job, counts: Sequence[Tally]) -> Plan:
    readings = decide(counts, job.wanted, job.options, job.source.decimal)
    # An empty column with no name is what a separator at the end of each line leaves.
    positions = [
        position
        for position, cell in enumerate(job.source.header)
        if job.wanted[position]
        or not (job.scoring or (is_unnamed(cell) and not counts[position].total()))
    ]
    return Plan(readings, positions)


def _read_once(job: Job, plan: Plan | None, consumer: Consumer[T]) -> tuple[Findings, list[Tally]]:
    def work(plan: Plan | None, number: int, load: Load) -> tuple[Findings, T]:
        with refusing_damage():
            found, piece = _read_batch(job, plan, number, load)
        return found, consumer.prepare(piece)

    loads = enumerate(_guarded(job.source.loads()))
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


def _read_batch(job: Job, plan: Plan | None, number: int, load: Load) -> tuple[Findings, Piece]:
    batch = load(_known_decimals(job, plan))
    counts: dict[int, dict[str, int]] = {}
    if plan is None:
        first = [_tally(job, batch, position) for position in range(len(job.names))]
        plan, counts = _plan(job, first), dict(enumerate(first))

    typed, culprits = {}, {}
    for position in plan.positions:
        cells, name = batch.columns[position], job.names[position]
        converted = _convert(job, batch, position, plan.readings[position])
        typed[name] = converted.values
        if converted.counts is not None:
            counts.setdefault(position, converted.counts)
        if converted.culprit is not None:
            place = f"in {job.source.unit} {batch.lines[converted.culprit]}"
            culprits[position] = quote_cell(cells, converted.culprit, place)
    frame = to_frame(typed, len(batch.lines))

    # With one column, an empty line can only be a row whose value is blank.
    if not job.scoring and len(job.names) > 1 and all(v.has_nulls() for v in typed.values()):
        filled = filled_rows(batch.columns)
        frame = frame if filled is None else frame.filter(filled)
    all_counts = [
        counts[position] if position in counts else _tally(job, batch, position)
        for position in range(len(job.names))
    ]
    sound = not culprits and not any(plan.readings[position].fault for position in plan.positions)
    found = Findings(plan, all_counts, culprits, list(batch.notes), len(batch.lines) - frame.height)
    return found, Piece(number, batch.columns, frame, sound)


def _convert(job: Job, batch: Batch, position: int, reading: Reading) -> Converted:
    """A category repeats its labels, so most batches hold none that has not been examined."""
    cells, familiar = batch.columns[position], job.familiar.setdefault(position, set())
    is_text = reading.type == "category" and cells.dtype == pl.String
    labels = cells.unique().drop_nulls() if is_text and len(familiar) <= limits.TERMS else None
    if labels is not None and familiar.issuperset(labels.to_list()):
        return Converted(cells, counts={TEXT: cells.count()})
    converted = convert(cells, reading, job.options)
    check_cell_length([job.names[position]], converted.values)
    if labels is None or converted.values is not cells:
        return converted
    if tally(labels, None, job.options)[TEXT] < len(labels):
        return converted
    familiar.update(labels.to_list())
    return Converted(cells, counts={TEXT: cells.count()})


def _tally(job: Job, batch: Batch, position: int) -> Tally:
    cells, wanted = batch.columns[position], job.wanted[position]
    if wanted == "category":
        return Tally()
    # When scoring, the other columns are tallied too: they may show the file's decimal mark.
    if job.scoring and not wanted and cells.dtype not in (pl.String, pl.Struct):
        return Tally()
    return tally(cells, wanted, job.options)


def _known_decimals(job: Job, plan: Plan | None) -> dict[int, str]:
    if plan is None or job.scoring or job.options.missing_values:
        return {}
    return {
        position: reading.convention
        for position, reading in enumerate(plan.readings)
        if reading.type == "number" and reading.proven and reading.convention and not reading.fault
    }


def _guarded(loads: Iterator[Load]) -> Iterator[Load]:
    with refusing_damage():
        yield from loads
