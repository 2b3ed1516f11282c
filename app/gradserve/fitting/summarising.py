"""The passes that turn rows into an encoding and a summary."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.features.design import first_basis, observations
from gradserve.features.encoding import Encoding
from gradserve.features.selection import Selection, select
from gradserve.features.survey import (
    Survey,
    encode,
    needs_pass,
    origins,
    survey_of_dataset,
    survey_piece,
)
from gradserve.fitting.progress import Progress
from gradserve.fitting.rows import Readable, Rows
from gradserve.regression.design import Indices, Observations
from gradserve.regression.folds import Folds, fold_of
from gradserve.regression.moments import Basis, Moments, moments
from gradserve.regression.summary import Summary, quick_summary, refined_summary
from gradserve.schemas.base import Note
from gradserve.schemas.training import TermOptions, TrainOptions
from gradserve.tables import Profile, merge_profiles

SAMPLE_ROWS = 2000  # kept for plots


@dataclass(frozen=True)
class Reader:
    """How a piece becomes rows to learn from."""

    selection: Selection
    encoding: Encoding

    def __call__(self, piece: Readable) -> tuple[Observations, Indices]:
        """The usable rows, and their numbers in the dataset."""
        table = piece.read()
        numbers = piece.first_row + np.arange(table.height)
        if self.selection.drops_rows:
            usable = self.selection.usable(table)
            table, numbers = table.filter(usable), numbers[usable.to_numpy()]
        return observations(self.encoding, table, self.selection.options.weights), numbers


@dataclass(frozen=True)
class Summarised:
    """All that training needs of the rows. It does not depend on how descent is to run."""

    reader: Reader
    folds: Folds
    summary: Summary
    sample: list[Observations]
    notes: list[Note]


def summarise(rows: Rows, options: TrainOptions, progress: Progress) -> Summarised:
    terms = options.model_dump_json(include=set(TermOptions.model_fields))
    key = repr((terms, options.cv_folds and (options.cv_folds, options.seed), options.penalised))
    if key not in rows.memory:
        rows.memory.clear()
        rows.memory[key] = _summarise(rows, options, progress)
    summarised: Summarised = rows.memory[key]
    return summarised


def _summarise(rows: Rows, options: TrainOptions, progress: Progress) -> Summarised:
    selection = select(rows.profiles, options)
    survey = _survey(rows, selection, progress)
    encoding, notes = encode(selection, survey, options.penalised)
    reader = Reader(selection, encoding)

    def read(basis: Basis, start: float, end: float) -> tuple[Folds, list[Observations]]:
        share = SAMPLE_ROWS / survey[options.target, None].rows
        work = partial(_sum_piece, reader, basis, options.cv_folds, options.seed, share)
        sums, sample = rows.reduce(selection.columns, work, _merge, progress.stage(start, end))
        return Folds(sums, basis), sample

    folds, sample = read(first_basis(encoding), 0.1, 0.4)
    if not np.isfinite(gram := folds.total.gram()).all():
        detail = "A power, product or weight is too large to square. Rescale its columns."
        raise Invalid("extreme_values", detail)
    summary = quick_summary(folds.total, folds.basis)
    if summary is None:
        folds, _ = read(folds.basis.refined(gram), 0.4, 0.6)
        summary = refined_summary(folds.total, folds.basis)
    if dropped := len(rows) - summary.rows:
        notes.append(_dropped(selection, dropped, len(rows)))
    return Summarised(reader, folds, summary, sample, notes)


def _survey(rows: Rows, selection: Selection, progress: Progress) -> Survey:
    if not needs_pass(selection):
        return survey_of_dataset(selection, rows.profiles)
    work = partial(_survey_piece, selection)
    profiles = rows.reduce(selection.columns, work, merge_profiles, progress.stage(0, 0.1))
    return dict(zip(origins(selection), profiles, strict=True))


def _survey_piece(selection: Selection, piece: Readable) -> list[Profile]:
    return survey_piece(selection, piece.read())


_Sums = tuple[list[Moments], list[Observations]]


@np.errstate(over="ignore", invalid="ignore")  # the total is checked
def _sum_piece(
    reader: Reader, basis: Basis, folds: int, seed: int, share: float, piece: Readable
) -> _Sums:
    rows, numbers = reader(piece)
    groups = None
    if folds:
        fold = fold_of(numbers, folds, seed)
        groups = [np.flatnonzero(fold == number) for number in range(folds)]
    random = np.random.default_rng(piece.first_row)
    chosen = random.choice(len(rows), random.binomial(len(rows), min(share, 1)), replace=False)
    return moments(rows, basis, groups), [rows[np.sort(chosen)]] if len(chosen) else []


def _merge(first: _Sums, second: _Sums) -> _Sums:
    return [a + b for a, b in zip(first[0], second[0], strict=True)], first[1] + second[1]


def _dropped(selection: Selection, dropped: int, rows: int) -> Note:
    causes = [f"a blank in {quoted(*selection.required)}"] if selection.required else []
    causes += [] if selection.options.weights is None else ["a weight of 0"]
    message = f"Dropped {dropped:,} of {rows:,} rows, for {' or '.join(causes)}."
    return Note(code="rows_dropped", message=message, columns=selection.required)
