"""The passes that turn rows into an encoding, a split, a summary and a sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import TypeVar

import numpy as np
import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.features.design import first_basis
from gradserve.features.selection import Selection, select
from gradserve.features.survey import encode
from gradserve.fitting.outcome import choose_outcome
from gradserve.fitting.passes.reading import Encoded, Reader
from gradserve.fitting.passes.surveying import knot_samples, survey_rows
from gradserve.fitting.progress import Progress, Report
from gradserve.fitting.rows import Readable, Rows, add_each, joined, places_of, sample_numbers
from gradserve.fitting.splits import choose_split, keeping_copies_together
from gradserve.regression.design import Floats, Indices
from gradserve.regression.sums.moments import Basis, Moments
from gradserve.regression.sums.summary import Summary, quick_summary, refined_summary
from gradserve.schemas.base import Note
from gradserve.schemas.training import FamilyOptions, TermOptions, TrainOptions

Result = TypeVar("Result")

KEPT_NUMBERS = 24_000_000  # of encoded rows, between the passes of one fit
SAMPLE_ROWS = 5000  # enough to test residuals, and to calibrate intervals by tenths
RUN_NUMBERS = 500_000  # rows times blocks to encode at once, where blocks may be curves


@dataclass(frozen=True)
class Summarised:
    """All that training needs of the rows. It does not depend on how descent is to run."""

    rows: Rows
    reader: Reader
    basis: Basis
    cells: list[Moments]
    summary: Summary
    sampled: pl.DataFrame  # random rows, as they are stored
    sample: Encoded  # and the same rows, encoded
    notes: list[Note]
    kept: dict[int, Encoded] | None = None  # pieces by their first row, for a fit of many passes
    effects: Floats | None = None  # of large pools, where they are held

    @property
    def is_small(self) -> bool:
        """Whether the sample is every row."""
        return len(self.sample.rows) == self.summary.rows

    def pairs(self, parameters: int) -> list[tuple[list[int], int]]:
        """The split's folds that can be scored. By time the earliest may have too few rows."""
        split, counts = self.reader.split, np.array([cell.rows for cell in self.cells])
        enough = max(parameters, 1)
        able = [(own, test) for own, test in split.pairs if counts[own].sum() >= enough]
        if split.by != "time" and (able != split.pairs or counts.sum() < len(counts)):
            return []
        return [(own, test) for own, test in able if counts[test]]

    def reduce(
        self,
        work: Callable[[Encoded], Result],
        merge: Callable[[Result, Result], Result],
        report: Report,
    ) -> Result:
        """Another pass."""
        if self.is_small:
            report(0)
            return work(self.sample)
        reader, kept = self.reader, self.kept  # a cluster is sent what `encoded` refers to
        design = self.sample.rows.design
        room = KEPT_NUMBERS / (design.dense.shape[1] + 2 * design.places.shape[1] + 4)

        def encoded(piece: Readable) -> Encoded:
            if kept is None or piece.first_row > room:
                return reader.encode(*reader.usable(piece))
            if piece.first_row not in kept:
                kept[piece.first_row] = reader.encode(*reader.usable(piece))
            return kept[piece.first_row]

        held = partial(reader.holding, self.effects)
        return self.rows.reduce(
            reader.columns, lambda piece: work(held(encoded(piece))), merge, report
        )

    def again(
        self,
        sums: Callable[[Encoded, Basis], list[Moments]],
        basis: Basis,
        report: Report,
        shrunk: bool = False,
    ) -> "Summarised":
        """With the summary of other `sums` of the same rows."""

        def read(basis: Basis) -> list[Moments]:
            return self.reduce(lambda own: sums(own, basis), add_each, report)

        basis, cells, summary = _settled(basis, read(basis), read, shrunk)
        return replace(self, basis=basis, cells=cells, summary=summary)


def summarise(rows: Rows, options: TrainOptions, progress: Progress) -> Summarised:
    shaping = {
        *TermOptions.model_fields,
        *FamilyOptions.model_fields,
        "cv_folds",
        "seed",
        "standard_errors",
    }
    key = repr((options.model_dump_json(include=shaping), options.penalised))
    if key not in rows.memory:
        rows.memory.clear()
        rows.memory[key] = _summarise(replace(rows, memory={}), options, progress)
    summarised: Summarised = rows.memory[key]
    return summarised


def _summarise(rows: Rows, options: TrainOptions, progress: Progress) -> Summarised:
    selection = select(rows.profiles, options)
    outcome = choose_outcome(rows, selection, options)
    survey = survey_rows(rows, selection, progress.stage(0, 0.1))
    encoding, notes = encode(
        selection, survey, outcome, options.penalised, knot_samples(rows, selection)
    )
    encoding = encoding.changed(
        conventions=rows.conventions.only([*encoding.types, options.target])
    )
    terms, usable = sum(encoding.widths), survey[options.target, None].rows
    reader = Reader(selection, encoding, choose_split(rows, selection, options, terms))
    chosen = sample_numbers(len(rows), -(-SAMPLE_ROWS * len(rows) // usable))

    def read(basis: Basis, report: Report) -> _Sums:
        return rows.reduce(reader.columns, partial(_sum, reader, basis, chosen), _merge, report)

    basis = first_basis(encoding)
    if encoding.shrunk:
        rows = replace(rows, run_rows=RUN_NUMBERS // len(encoding.blocks))
    cells, parts, numbers = read(basis, progress.stage(0.1, 0.4))
    sampled, report = joined(parts), progress.stage(0.4, 0.6)
    if options.validation == "auto" and reader.split.by == "rows":
        split = keeping_copies_together(reader.split, selection, sampled, usable, terms)
        if split is not reader.split:
            reader = replace(reader, split=split)
            cells = read(basis, report)[0]
    basis, cells, summary = _settled(
        basis, cells, lambda refined: read(refined, report)[0], bool(encoding.shrunk)
    )
    if dropped := len(rows) - summary.rows:
        notes.append(_dropped(selection, dropped, len(rows)))
    sample = reader.encode(sampled, numbers)
    return Summarised(rows, reader, basis, cells, summary, sampled, sample, notes)


def _settled(
    basis: Basis, cells: list[Moments], read: Callable[[Basis], list[Moments]], shrunk: bool
) -> tuple[Basis, list[Moments], Summary]:
    """The summary of a first pass or, if its products lost too many digits, of a second."""
    if not np.isfinite(gram := (total := reduce(add, cells)).gram()).all():
        detail = "A power, product or weight is too large to square. Rescale its columns."
        raise Invalid("extreme_values", detail)
    # Shrunk terms overlap on purpose, and their penalty is what resolves them.
    dense = replace(total, sparse=None, mixed=total.mixed[:0])
    if shrunk and quick_summary(dense, Basis(np.arange(len(basis.shift) - 1), basis.shift)):
        return basis, cells, refined_summary(total, basis)
    if summary := quick_summary(total, basis):
        return basis, cells, summary
    cells = read(basis := basis.refined(gram))
    return basis, cells, refined_summary(reduce(add, cells), basis)


_Sums = tuple[list[Moments], list[pl.DataFrame], Indices]


@np.errstate(over="ignore", invalid="ignore")  # the total is checked
def _sum(reader: Reader, basis: Basis, chosen: Indices, piece: Readable) -> _Sums:
    table, numbers = reader.usable(piece)
    own = places_of(chosen, numbers)
    return (
        reader.encode(table, numbers).moments(basis, reader.split.cells),
        [table[own]],
        numbers[own],
    )


def _merge(first: _Sums, second: _Sums) -> _Sums:
    return add_each(first[0], second[0]), first[1] + second[1], np.append(first[2], second[2])


def _dropped(selection: Selection, dropped: int, rows: int) -> Note:
    causes = [f"a blank in {quoted(*selection.required)}"] if selection.required else []
    causes += [] if selection.options.weights is None else ["a weight of 0"]
    message = f"Dropped {dropped:,} of {rows:,} rows, for {' or '.join(causes)}."
    return Note(code="rows_dropped", message=message, columns=selection.required)
