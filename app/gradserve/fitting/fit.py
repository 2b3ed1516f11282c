"""A fit from start to end: summarise the rows, descend, and judge the result."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradserve.features.encoding import Encoding
from gradserve.fitting import advice
from gradserve.fitting.assessment import assess
from gradserve.fitting.baselines import Baselines
from gradserve.fitting.estimate import Estimate
from gradserve.fitting.least_squares import least_squares
from gradserve.fitting.progress import Progress
from gradserve.fitting.reference import distributions_of
from gradserve.fitting.resolution import resolved
from gradserve.fitting.reweighted import reweighted
from gradserve.fitting.rows import Rows
from gradserve.fitting.spec import Spec, bounds_of
from gradserve.fitting.summarising import summarise
from gradserve.fitting.validation import HeldOut, validate
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Floats
from gradserve.regression.history import Trajectory
from gradserve.regression.objective import objective_of
from gradserve.schemas.base import Failure, gathered
from gradserve.schemas.models import ClassCoefficients, Result, Training


@dataclass(frozen=True)
class Fit:
    result: Result
    trajectory: Trajectory
    model: FittedModel | None = None  # None only with an error
    held_out: HeldOut | None = None
    error: Failure | None = None


@np.errstate(over="ignore", invalid="ignore")  # a descent may be asked to diverge
def fit(rows: Rows, spec: Spec, progress: Progress | None = None) -> Fit:
    began, options, progress = time.perf_counter(), spec.options, progress or Progress()
    table = resolved(summarise(rows, options, progress), options, progress.stage(0.6, 0.6))
    encoding = table.reader.encoding
    objective, causes = objective_of(table.summary, options.fit_intercept, options.penalised)
    if (bounds := bounds_of(encoding, options)) is not None:
        objective = replace(objective, bounds=bounds[:, objective.terms])
    gaussian, baselines = encoding.outcome.name == "gaussian", None
    if not gaussian or options.stochastic:
        table = replace(table, kept={})
    if not gaussian or encoding.target.log:
        baselines = Baselines.of(table, progress.stage(0.6, 0.6))
    if baselines and not gaussian:
        estimate = reweighted(table, objective, baselines, spec, progress)
    else:
        estimate = least_squares(table, objective, spec, progress)
    spare_rows = table.summary.rows > len(objective.terms) + objective.intercept
    notes = [*table.notes, *advice.dependence_notes(encoding, causes, spare_rows), *estimate.notes]

    def training() -> Training:
        return estimate.training.model_copy(update={"seconds": time.perf_counter() - began})

    outcome = encoding.outcome
    result = Result(features=list(encoding.types), family=outcome.name)
    if estimate.metrics is None:
        result = result.model_copy(update={"notes": gathered(notes), "training": training()})
        return Fit(result, estimate.trajectory, error=estimate.error)

    scores = validate(table, estimate, baselines, progress.stage(0.9, 0.95))
    estimate = replace(estimate, metrics=scores.metrics)
    statistics, held_out = assess(table, estimate, options, progress.stage(0.95, 1))
    if options.cv_folds:
        notes += advice.score_notes(scores.metrics, table.reader.split, bool(len(objective.terms)))
    notes += advice.target_notes(encoding, table.sample.rows, estimate.coefficients)
    caveats = [note for note in notes if note.code == "not_converged"]
    model = FittedModel(encoding, *estimate.coefficients, caveats, scores.smearing, statistics)
    model = model.trimmed(table.reader.selection.named)
    model = replace(model, distributions=distributions_of(model, table))
    described = {
        "notes": gathered(notes),
        "features": list(model.encoding.types),
        "training": training(),
        "metrics": scores.metrics,
        "validation": scores.validation,
        "penalty": estimate.penalty,
        **_by_name(encoding, estimate),
    }
    return Fit(result.model_copy(update=described), estimate.trajectory, model, held_out)


def _by_name(encoding: Encoding, estimate: Estimate) -> dict[str, Any]:
    """The coefficients for the result, with None for a term that others determine."""
    (intercept, slopes), outcome = estimate.coefficients, encoding.outcome

    def named(own: Floats) -> dict[str, float | None]:
        fitted = {encoding.terms[term]: float(own[term]) for term in estimate.objective.terms}
        return dict.fromkeys(encoding.terms) | fitted

    if outcome.name != "multinomial":
        positive = outcome.classes[-1] if outcome.classes else None
        return {"intercept": float(intercept), "coefficients": named(slopes), "positive": positive}
    classes = [
        ClassCoefficients(label=label, intercept=level, coefficients=named(own))
        for label, level, own in zip(outcome.classes, intercept, slopes.T, strict=True)
    ]
    return {"classes": classes}
