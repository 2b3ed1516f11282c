"""The parts of a training job that judge a fit: folds, the penalty's strength, robust errors."""

import math
from dataclasses import replace
from functools import partial
from operator import add

from gradserve.errors import Invalid
from gradserve.regression.design import Floats
from gradserve.regression.folds import PATH_LENGTH, Folds
from gradserve.regression.inference import Whitener, hc3_root, hc3_weighted
from gradserve.regression.metrics import finite
from gradserve.regression.moments import Basis, Moments, moments
from gradserve.regression.objective import Objective, Penalty
from gradserve.schemas.models import FittedPenalty, Metrics, PathPoint
from gradserve.schemas.training import TrainOptions
from gradserve.service.backend import Backend
from gradserve.service.jobs.job import Job
from gradserve.service.jobs.passes import run_pass
from gradserve.service.training.summaries import Reader, Summarised
from gradserve.store.pieces import Piece


def penalise(
    objective: Objective, folds: Folds, options: TrainOptions, job: Job
) -> tuple[Objective, FittedPenalty | None]:
    if options.penalty is None or not options.penalised:
        return objective, None
    strength, ratio, path = options.penalty.strength, options.penalty.l1_ratio, None
    if strength == "auto":
        if not folds.suffice(parameters=1):
            raise too_few_to_search()
        report, path = job.stage(0.6, 0.7), []
        for trial in folds.search(objective, ratio):
            error = math.sqrt(trial.error)
            path.append(PathPoint(strength=trial.strength, cv_rmse=error, nonzero=trial.nonzero))
            report(len(path) / PATH_LENGTH)
        strength = min(path, key=lambda point: point.cv_rmse).strength
    chosen = FittedPenalty(strength=strength, l1_ratio=ratio, path=path)
    return replace(objective, penalty=Penalty(strength, ratio)), chosen


def too_few_to_search() -> Invalid:
    detail = "There are too few rows to choose a strength. Give one, or lower cv_folds."
    return Invalid("too_few_rows", detail)


def cross_validated(
    metrics: Metrics, folds: Folds, objective: Objective, mean: float, penalty: FittedPenalty | None
) -> Metrics:
    if not folds.suffice(1 if penalty else len(objective.terms) + objective.intercept):
        return metrics
    if penalty and penalty.path:
        error = min(point.cv_rmse for point in penalty.path) ** 2
    else:
        error = folds.penalised_error(objective) if penalty else folds.error(objective)
    variance = objective.spreads[-1] ** 2
    scores = {
        "cv_rmse": finite(math.sqrt(error)),
        "cv_r2": finite(1 - error / variance) if variance else None,
        "baseline_rmse": finite(math.sqrt(folds.baseline_error(mean))),
    }
    return metrics.model_copy(update=scores)


def hc3(
    backend: Backend,
    rows: Summarised,
    objective: Objective,
    intercept: float,
    slopes: Floats,
    job: Job,
) -> Floats | None:
    """One more pass, since HC3 needs each row's residual and leverage."""
    basis, weight = rows.folds.basis, rows.summary.weight
    whitener = Whitener.of(objective, len(slopes))
    work = partial(_filling, rows.reader, basis, whitener, weight, intercept, slopes)
    filling = run_pass(backend.settings, work, rows.pieces, add, job.stage(0.9, 1))
    return hc3_root(filling, basis, objective, weight)


def _filling(
    reader: Reader,
    basis: Basis,
    whitener: Whitener,
    weight: float,
    intercept: float,
    slopes: Floats,
    piece: Piece,
) -> Moments:
    rows, _ = reader(piece)
    return moments(hc3_weighted(rows, whitener, weight, rows.design @ slopes + intercept), basis)[0]
