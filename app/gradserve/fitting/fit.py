"""A fit from start to end: summarise the rows, descend, and judge the result."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gradserve.features.encoding import Encoding
from gradserve.fitting import advice
from gradserve.fitting.judging.assessment import assess
from gradserve.fitting.judging.validation import HeldOut, validate
from gradserve.fitting.passes.baselines import Baselines
from gradserve.fitting.passes.reference import distributions_of
from gradserve.fitting.passes.resolution import resolved
from gradserve.fitting.passes.summarising import summarise
from gradserve.fitting.progress import Progress
from gradserve.fitting.rows import Rows
from gradserve.fitting.search import search, without_luck
from gradserve.fitting.solvers.choice import solve
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.fitting.spec import Spec, bounds_of
from gradserve.model.fitted import FittedModel
from gradserve.regression.descent.history import Trajectory
from gradserve.regression.design import Floats
from gradserve.regression.optima.objective import objective_of
from gradserve.schemas.base import Failure, gathered
from gradserve.schemas.models import ClassCoefficients, Result, Training
from gradserve.schemas.training import TrainOptions


@dataclass(frozen=True)
class Fit:
    result: Result
    trajectory: Trajectory
    model: FittedModel | None = None  # None only with an error
    held_out: HeldOut | None = None
    error: Failure | None = None
    options: TrainOptions | None = None  # those that a search chose


@np.errstate(over="ignore", invalid="ignore")  # a descent may be asked to diverge
def fit(rows: Rows, spec: Spec, progress: Progress | None = None) -> Fit:
    began, progress = time.perf_counter(), progress or Progress()
    if not spec.options.auto_terms:
        return _fit(rows, spec, progress, began)
    options, found = search(rows, spec.options, progress)
    progress.before = progress.share
    done = _fit(rows, replace(spec, options=options), progress, began)
    if done.model is None:
        return done
    result, model = without_luck(done.result, done.model, found)
    return replace(done, result=result, model=model, options=options)


def _fit(rows: Rows, spec: Spec, progress: Progress, began: float) -> Fit:
    options = spec.options
    table = resolved(summarise(rows, options, progress), options, progress.stage(0.6, 0.6))
    encoding = table.reader.encoding
    objective, causes = objective_of(
        table.summary, options.fit_intercept, options.penalised, encoding.shrunk
    )
    if (bounds := bounds_of(encoding, options)) is not None:
        objective = replace(objective, bounds=bounds[:, objective.terms])
    gaussian, baselines = encoding.outcome.name == "gaussian", None
    if not gaussian or options.stochastic or encoding.pools:
        table = replace(table, kept={})
    if not gaussian or encoding.target.log or encoding.non_negative:
        baselines = Baselines.of(table, progress.stage(0.6, 0.6))
    estimate = solve(table, objective, baselines, spec, progress)
    spare_rows = table.summary.rows > estimate.objective.parameters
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
    statistics, held_out, doubts = assess(table, estimate, options, progress.stage(0.95, 1))
    notes += doubts
    if options.cv_folds:
        has_terms = bool(len(objective.terms) or encoding.pools)
        pools = any(category.pooled for category in encoding.layout.categories)
        notes += advice.score_notes(scores.metrics, table.reader.split, has_terms, pools)
    notes += advice.target_notes(encoding, table.sample.rows, estimate.coefficients)
    caveats = [note for note in notes if note.code == "not_converged"]
    intercept, slopes, effects = estimate.coefficients
    model = FittedModel(
        encoding, intercept, slopes, caveats, scores.smearing, statistics, effects=effects
    )
    model = model.trimmed(table.reader.selection.named)
    model = replace(model, distributions=distributions_of(model, table))
    described = {
        "notes": gathered(notes),
        "features": list(model.encoding.types),
        "training": training(),
        "metrics": scores.metrics,
        "validation": scores.validation,
        "penalty": estimate.penalty,
        "shrunk": estimate.shrunk or None,
        **_by_name(encoding, estimate),
    }
    return Fit(result.model_copy(update=described), estimate.trajectory, model, held_out)


def _by_name(encoding: Encoding, estimate: Estimate) -> dict[str, Any]:
    """The coefficients for the result, with None for a term that others determine."""
    (intercept, slopes, _), outcome = estimate.coefficients, encoding.outcome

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
