"""The error on rows that a fit has not seen, and the penalty that it favours."""

import math
from dataclasses import replace

from gradserve.errors import Invalid
from gradserve.fitting.progress import Progress
from gradserve.regression.folds import PATH_LENGTH, Folds
from gradserve.regression.metrics import finite
from gradserve.regression.objective import Objective, Penalty
from gradserve.schemas.models import FittedPenalty, Metrics, PathPoint
from gradserve.schemas.training import TrainOptions


def penalise(
    objective: Objective, folds: Folds, options: TrainOptions, progress: Progress
) -> tuple[Objective, FittedPenalty | None]:
    if options.penalty is None or not options.penalised:
        return objective, None
    strength, ratio, path = options.penalty.strength, options.penalty.l1_ratio, None
    if strength == "auto":
        if not folds.suffice(parameters=1):
            raise too_few_to_search()
        report, path = progress.stage(0.6, 0.7), []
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
        error = folds.error(objective)
    variance = objective.spreads[-1] ** 2
    scores = {
        "cv_rmse": finite(math.sqrt(error)),
        "cv_r2": finite(1 - error / variance) if variance else None,
        "baseline_rmse": finite(math.sqrt(folds.baseline_error(mean))),
    }
    return metrics.model_copy(update=scores)
