"""The passes that fix an encoding, where the dataset's own profiles fall short."""

from dataclasses import replace
from functools import partial

import polars as pl

from gradserve import limits
from gradserve.errors import Invalid, quoted
from gradserve.features.cells import labels_in, numbers_in
from gradserve.features.selection import Selection
from gradserve.features.survey import Survey, needs_pass, origins, survey_of_dataset, survey_piece
from gradserve.fitting.progress import Report
from gradserve.fitting.rows import Readable, Rows, sample_numbers
from gradserve.regression.design import Floats
from gradserve.tables import merge_profiles

KNOT_ROWS = 20_000  # the sample whose quantiles are a curve's knots


def survey_rows(rows: Rows, selection: Selection, report: Report) -> Survey:
    if needs_pass(selection):
        profiles = rows.reduce(
            selection.columns,
            lambda piece: survey_piece(selection, piece.read()),
            merge_profiles,
            report,
        )
        survey = dict(zip(origins(selection), profiles, strict=True))
    else:
        survey = survey_of_dataset(selection, rows.profiles)
    for (name, part), column in survey.items():
        if column.sketch:  # too many levels for a profile to list
            check_levels(name, column.distinct)
            columns = list(dict.fromkeys([name, *selection.deciding]))
            counts = rows.reduce(columns, partial(_counts, selection, name), _added, report)
            counts = counts.group_by("label").sum()
            levels = dict(zip(counts["label"].to_list(), counts["count"].to_list(), strict=True))
            survey[name, part] = replace(column, levels=levels, sketch=None)
    return survey


def check_levels(name: str, levels: int) -> None:
    if levels > limits.LEVELS:
        detail = f"{quoted(name)} has about {levels:,} levels, and the limit is {limits.LEVELS:,}."
        raise Invalid("too_many_levels", f"{detail} Exclude it.")


def knot_samples(rows: Rows, selection: Selection) -> dict[str, Floats]:
    if not (curves := selection.options.splines):
        return {}
    table = rows.take([*curves, *selection.deciding], sample_numbers(len(rows), KNOT_ROWS))
    table = table.filter(selection.usable(table))
    return {name: numbers_in(table.get_column(name)) for name in curves}


def _counts(selection: Selection, name: str, piece: Readable) -> pl.DataFrame:
    table = piece.read()
    labels = labels_in(table.get_column(name), None).filter(selection.usable(table))
    return labels.alias("label").drop_nulls().value_counts()


def _added(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """Counts are joined only when they pile up, since that takes time for every level."""
    both = pl.concat([first, second])
    return both.group_by("label").sum() if both.height > 2 * limits.LEVELS else both
