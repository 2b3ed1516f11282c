"""Typing one batch of a source, and gathering the evidence on how all of it should be read."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from gradserve import limits
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.tables.conventions import Style
from gradserve.tables.formats.source import Batch, Load, Source
from gradserve.tables.rows.headers import header_copies
from gradserve.tables.rows.lines import Row
from gradserve.tables.rows.names import is_unnamed
from gradserve.tables.rows.totals import LABEL, Labelled, labelled_rows
from gradserve.tables.values import tallies
from gradserve.tables.values.cells import filled_rows, to_frame
from gradserve.tables.values.columns import Converted, check_cell_length, convert, quote_cell
from gradserve.tables.values.plain import as_values
from gradserve.tables.values.readings import Reading, decide
from gradserve.tables.values.tallies import TEXT, Tally, tally

# A call to polars costs as much as thousands of cells, so columns shorter than that share calls.
_SHORT = 4000
_TEXT = (pl.String, pl.Struct)
_LISTED = 21  # copies of the header, which is more than a note shows


@dataclass(frozen=True)
class Task:
    """A source, and what is expected of each of its columns."""

    source: Source
    names: list[str]
    expected: list[Style | None]
    options: ReadOptions
    scoring: bool  # only the expected columns are read, and every row and cell is passed on
    totals: list[Row] = field(default_factory=list)  # to leave out
    # By position, the labels that earlier batches showed to be tidy text and nothing else.
    familiar: dict[int, set[str]] = field(default_factory=dict)

    @property
    def seeks_totals(self) -> bool:
        return not self.totals and not self.options.keep_totals


@dataclass(frozen=True)
class ReadingPlan:
    readings: list[Reading]
    positions: list[int]  # the columns that a piece holds


@dataclass(frozen=True)
class TypedBatch:
    number: int
    cells: dict[str, pl.Series]  # every column, as the file has it
    typed: pl.DataFrame
    sound: bool  # every cell fitted the plan
    labelled: list[Labelled]


@dataclass
class Evidence:
    """What a reading of the source, or of one batch, has shown."""

    plan: ReadingPlan
    counts: Sequence[dict[str, int]]
    culprits: dict[int, str]
    lost: dict[int, str]
    notes: list[Note]
    header_copies: list[Row]
    empty_rows: int

    def extend(self, later: "Evidence") -> None:
        self.culprits = later.culprits | self.culprits
        self.lost = later.lost | self.lost
        self.notes += later.notes
        self.header_copies += later.header_copies
        self.empty_rows += later.empty_rows


def make_plan(task: Task, counts: Sequence[Tally]) -> ReadingPlan:
    readings = decide(counts, task.expected, task.options, task.source.decimal)
    # An empty column with no name is what a separator at the end of each line leaves.
    positions = [
        position
        for position, cell in enumerate(task.source.header)
        if task.expected[position]
        or not (task.scoring or (is_unnamed(cell) and not counts[position].total()))
    ]
    return ReadingPlan(readings, positions)


def read_batch(
    task: Task, plan: ReadingPlan | None, number: int, load: Load
) -> tuple[Evidence, TypedBatch]:
    batch, copies, empty_rows = _data_rows(task, load(_known_decimals(task, plan)))
    every = range(len(task.names))
    counts: dict[int, dict[str, int]] = {}
    if plan is None:
        first = _tallies(task, batch, every)
        plan = make_plan(task, [first[position] for position in every])
        counts = dict(first)

    simpler = _simplified(task, batch, plan)
    converted, culprits = _convert_all(task, simpler, plan), {}
    for position, column in converted.items():
        if column.counts is not None and position not in batch.lost:
            counts.setdefault(position, column.counts)
        if column.culprit is not None:
            place = f"in {task.source.unit} {batch.lines[column.culprit]}"
            culprits[position] = quote_cell(batch.columns[position], column.culprit, place)
    counts |= _tallies(task, simpler, [position for position in every if position not in counts])

    wordy = [
        cells
        for position, cells in enumerate(batch.columns)
        if task.seeks_totals and _may_label(cells, converted.get(position), counts[position])
    ]
    typed = {task.names[position]: converted[position].values for position in plan.positions}
    sound = not culprits and not any(plan.readings[position].fault for position in plan.positions)
    ordered = [counts[position] for position in every]
    found = Evidence(plan, ordered, culprits, batch.lost, list(batch.notes), copies, empty_rows)
    cells = dict(zip(task.names, batch.columns, strict=True))
    frame = to_frame(typed, len(batch.lines))
    return found, TypedBatch(number, cells, frame, sound, labelled_rows(wordy, batch.lines))


def _data_rows(task: Task, batch: Batch) -> tuple[Batch, list[Row], int]:
    """The batch without totals, copies of the header and empty rows; and the last two of those."""
    copies: list[Row] = []
    if task.totals:
        batch = batch.without(
            pl.Series(batch.lines, dtype=pl.Int64).is_in([row.line for row in task.totals])
        )
    if (marked := header_copies(batch.columns, task.source.header)) is not None:
        copies = [Row(batch.lines[row], task.source.header) for row in marked.arg_true()[:_LISTED]]
        batch = batch.without(marked)
    # With one column, an empty line can only be a row whose value is blank.
    if task.scoring or len(task.names) < 2 or (filled := filled_rows(batch.columns)) is None:
        return batch, copies, 0
    return batch.without(~filled), copies, len(filled) - int(filled.sum())


def _simplified(task: Task, batch: Batch, plan: ReadingPlan) -> Batch:
    if len(batch.lines) < _SHORT:
        return batch
    columns = list(batch.columns)
    for position in plan.positions:
        columns[position] = as_values(columns[position], plan.readings[position], task.options)
    return replace(batch, columns=columns)


def _convert_all(task: Task, batch: Batch, plan: ReadingPlan) -> dict[int, Converted]:
    converted, alike = {}, defaultdict(list)
    for position in plan.positions:
        reading, is_text = plan.readings[position], batch.columns[position].dtype == pl.String
        if is_text and len(batch.lines) < _SHORT and not reading.spellings:
            alike[reading].append(position)
        else:
            converted[position] = _convert(task, batch, position, reading)
    for reading, positions in alike.items():
        columns = [batch.columns[position] for position in positions]
        converted.update(zip(positions, convert(columns, reading, task.options), strict=True))
    for position, column in converted.items():
        if column.counts is None:
            check_cell_length([task.names[position]], column.values)
    return converted


def _convert(task: Task, batch: Batch, position: int, reading: Reading) -> Converted:
    """A category repeats its labels, so most batches hold none that has not been examined."""
    cells, familiar = batch.columns[position], task.familiar.setdefault(position, set())
    is_text = reading.type == "category" and cells.dtype == pl.String and len(cells) >= _SHORT
    labels = cells.unique().drop_nulls() if is_text and len(familiar) <= limits.TERMS else None
    if labels is not None and familiar.issuperset(labels.to_list()):
        return Converted(cells, counts={TEXT: cells.count()})
    [converted] = convert([cells], reading, task.options)
    if labels is None or converted.values is not cells or labels.str.contains(LABEL).any():
        return converted
    if tally([labels], None, task.options)[0][TEXT] < len(labels):
        return converted
    check_cell_length([task.names[position]], labels)
    familiar.update(labels.to_list())
    return Converted(cells, counts={TEXT: cells.count()})


def _may_label(cells: pl.Series, converted: Converted | None, counts: dict[str, int]) -> bool:
    """Whether a column may hold a word such as Total. Most are known not to."""
    if cells.dtype not in _TEXT:
        return False
    if converted is None:
        return bool(counts.get(TEXT) or counts.get(tallies.WORDY))
    is_text = converted.values.dtype == pl.String
    return converted.counts is None and (is_text or converted.culprit is not None)


def _tallies(task: Task, batch: Batch, positions: Sequence[int]) -> dict[int, Tally]:
    counts, alike = {position: Tally() for position in positions}, defaultdict(list)
    for position in positions:
        style, is_text = task.expected[position], batch.columns[position].dtype in _TEXT
        # When scoring, the other columns are tallied too: they may show the file's decimal mark.
        if (style and style.type != "category") or (not style and (is_text or not task.scoring)):
            alike[style].append(position)
    for style, some in alike.items():
        columns = [batch.columns[position] for position in some]
        counts.update(zip(some, tally(columns, style, task.options), strict=True))
    if any(note.code == "ruler_row" for note in task.source.notes):
        for found in counts.values():  # psql pads a dash just as the accounting format does
            del found[tallies.LEDGER]
    for position in batch.lost.keys() & counts:
        counts[position][tallies.LOST] = 1
    return counts


def _known_decimals(task: Task, plan: ReadingPlan | None) -> dict[int, str]:
    if plan is None or task.scoring or task.options.missing_values:
        return {}
    return {
        position: reading.convention
        for position, reading in enumerate(plan.readings)
        if reading.type == "number"
        and reading.proven
        and reading.convention
        and not (reading.fault or reading.unit)
    }
