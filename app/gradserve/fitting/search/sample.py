"""The rows that a search works on, and the columns that any options would make of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from gradserve.features.cells import Cells, cells_of, numbers_in
from gradserve.features.design import block_values, filled_and_logged, outcomes_in
from gradserve.features.encoding import Encoding
from gradserve.features.outcome import Outcome
from gradserve.features.selection import select
from gradserve.features.survey import Survey, encode, origins, survey_piece
from gradserve.fitting.outcome import choose_outcome
from gradserve.fitting.rows import Rows, sample_numbers
from gradserve.fitting.shrinking.reweighted import CLASSES
from gradserve.fitting.splits import choose_split, keeping_copies_together
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.training import DatePart, TrainOptions
from gradserve.tables import Profile

MOST_ROWS, KNOT_ROWS = 30_000, 5000
NUMBERS = 6_000_000  # rows times the terms that a search begins with
DATE_PARTS: list[DatePart] = ["hour", "weekday", "month"]

Pairs = list[tuple[list[int], int]]  # each fold's training cells, and its test cell
Key = tuple[object, ...]  # what tells one block's columns from another's


@dataclass(frozen=True)
class Sample:
    table: pl.DataFrame  # in the order of the cells
    spans: list[slice]  # of each cell
    pairs: Pairs
    independent: bool  # whether rows are held out one by one
    outcome: Outcome
    outcomes: Floats
    weights: Floats
    offsets: Floats
    profiles: list[Profile]  # of the dataset
    survey: Survey  # of everything that the search may use
    rows: int  # that the model will learn from
    outputs: int = 1  # coefficients that it will have for each term

    def encoding(self, options: TrainOptions) -> Encoding:
        selection = select(self.profiles, options)
        survey = {origin: self.survey[origin] for origin in origins(selection)}
        step = len(self.outcomes) // KNOT_ROWS + 1
        values = {name: numbers_in(self.table.get_column(name))[::step] for name in options.splines}
        outcome = self.outcome
        if outcome.name == "gaussian" and options.family != "auto":
            outcome = Outcome(name=options.family, parameter=options.tweedie_power)
        return encode(selection, survey, outcome, True, values)[0]

    def by_class(self) -> list["Sample"]:
        """Itself or, for several classes, each of the commonest against the rest."""
        if self.outcome.name != "multinomial":
            return [self]
        binomial = replace(
            self,
            outcome=Outcome(name="binomial", classes=["other", "this"]),
            outputs=len(self.outcome.classes),
        )
        labels = np.argsort(-np.bincount(self.outcomes.astype(np.intp)))[:CLASSES]
        return [replace(binomial, outcomes=(self.outcomes == n).astype(float)) for n in labels]

    def columns(self, encoding: Encoding, numbers: list[int]) -> Floats:
        """The terms of these blocks, with a row for each."""
        cells, every = self.cells(encoding), np.arange(len(self.outcomes))[:, None]
        columns = np.zeros((sum(encoding.widths[n] for n in numbers), len(every)))
        start = 0
        for number in numbers:
            places, values = block_values(encoding, number, cells.numbers, cells.codes)
            for own, each in zip(places.T, values.T, strict=True):
                columns[start + own, every[:, 0]] += each
            start += encoding.widths[number]
        return columns

    def cells(self, encoding: Encoding) -> Cells:
        numbers, codes, _ = cells_of(encoding, self.table)
        return Cells(filled_and_logged(encoding.layout, numbers), codes)

    def among(self, cells: list[int]) -> Indices:
        return np.flatnonzero(np.isin(self._cell_of_row, cells))

    @cached_property
    def _cell_of_row(self) -> Indices:
        return np.arange(len(self.spans)).repeat([s.stop - s.start for s in self.spans])


def keys_of(encoding: Encoding) -> list[Key]:
    return [
        (*(factor.name for factor in encoding.factors(block)), *shape, block.power)
        for block, shape in zip(encoding.blocks, encoding.shapes, strict=True)
    ]


def sample_of(rows: Rows, options: TrainOptions) -> Sample:
    """Random rows, held out as the model's own will be."""
    selection, columns = select(rows.profiles, options), {p.name: p for p in rows.profiles}
    terms = sum(min(columns[name].distinct, 1000) or 1 for name in selection.types)
    split = choose_split(rows, selection, options, terms)
    wanted = min(MOST_ROWS, NUMBERS // max(terms, 1))
    filled = min(len(rows) - columns[name].missing for name in selection.deciding)
    numbers = sample_numbers(len(rows), wanted * len(rows) // max(filled, 1))
    table = rows.take([*selection.columns, *split.columns], numbers)
    usable = selection.usable(table)
    table, total = table.filter(usable), round(len(rows) * usable.to_numpy().mean())
    numbers = numbers[usable.to_numpy()]
    if options.validation == "auto" and split.by == "rows":
        split = keeping_copies_together(split, selection, table, total, terms)
    times, groups = (
        bins.of(table, numbers) if bins else None for bins in (split.times, split.groups)
    )
    cells = split.cells_of(numbers, times, groups)
    table = table[np.argsort(cells, kind="stable")]
    counts = np.bincount(cells, minlength=split.cells)
    spans = [slice(end - count, end) for count, end in zip(counts, counts.cumsum(), strict=True)]
    pairs = [(own, test) for own, test in split.pairs if counts[test] and counts[own].sum() > 1]

    dates = {name: DATE_PARTS for name, kind in selection.types.items() if kind == "date"}
    marks = [name for name, kind in selection.types.items() if kind != "category"]
    everything = selection.options.model_copy(update={"date_parts": dates, "blank_marks": marks})
    selection = replace(selection, options=everything)
    survey = dict(zip(origins(selection), survey_piece(selection, table), strict=True))
    survey[options.target, None] = replace(survey[options.target, None], rows=total)
    outcome, weights = choose_outcome(rows, selection, options), np.ones(len(cells))
    if options.weights is not None:
        weights = numbers_in(table.get_column(options.weights))
    independent, zeros = split.by == "rows" and split.copies == 1, np.zeros(len(cells))
    sample = Sample(
        table,
        spans,
        pairs,
        independent,
        outcome,
        zeros,
        weights,
        zeros,
        rows.profiles,
        survey,
        total,
    )
    encoding = sample.encoding(options)
    offsets = (
        None
        if encoding.offset is None
        else sample.cells(encoding).numbers[:, encoding.layout.offset]
    )
    return replace(
        sample, outcomes=outcomes_in(encoding, table), offsets=zeros if offsets is None else offsets
    )
