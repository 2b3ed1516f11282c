"""Fits in memory, with no server."""

import numpy as np
import polars as pl

from gradserve.fitting import Rows, Spec, fit
from gradserve.model.coefficients import summary_of
from gradserve.model.prediction import Predictor
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.training import TrainOptions


def frame(data):
    """Typed as the table reader would."""
    table = pl.DataFrame(dict(data), strict=False)
    return table.with_columns(
        pl.selectors.numeric().cast(pl.Float64).fill_nan(None),
        pl.selectors.temporal().cast(pl.Datetime("us")),
    )


def fitted(data, target="y", piece_rows=100_000, **options):
    return fit(Rows.of(frame(data), piece_rows), Spec(TrainOptions(target=target, **options)))


def estimates_of(done):
    return np.append(done.model.intercept, done.model.slopes)


def summary(done, level=0.95):
    return summary_of(done.result, done.model, level)


def scored(done, data, **options):
    chosen = PredictOptions(**{f"_{name}": value for name, value in options.items()})
    return Predictor(done.model, chosen).score_piece(frame(data))


def codes(done):
    return {note.code: note for note in done.result.notes}
