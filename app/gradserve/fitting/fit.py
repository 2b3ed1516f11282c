"""A fit from start to end: summarise the rows, descend, and judge the result."""

import time
from dataclasses import dataclass, replace

import numpy as np

from gradserve.fitting import advice
from gradserve.fitting.covariance import hc3
from gradserve.fitting.progress import Progress
from gradserve.fitting.rows import Rows
from gradserve.fitting.spec import Spec
from gradserve.fitting.summarising import Summarised, summarise
from gradserve.fitting.validation import cross_validated, penalise
from gradserve.model.fitted import FittedModel, Sample, Statistics
from gradserve.regression.descent import Solution, descend, judge
from gradserve.regression.design import Floats
from gradserve.regression.history import Recorder, Trajectory
from gradserve.regression.metrics import finite, fit_metrics
from gradserve.regression.objective import objective_of
from gradserve.regression.plan import Plan, plan_descent
from gradserve.schemas.base import Failure
from gradserve.schemas.models import Result, Training


@dataclass(frozen=True)
class Fit:
    result: Result
    trajectory: Trajectory
    model: FittedModel | None = None  # None only with an error
    error: Failure | None = None


@np.errstate(over="ignore", invalid="ignore")  # a descent may be asked to diverge
def fit(rows: Rows, spec: Spec, progress: Progress | None = None) -> Fit:
    began, options, progress = time.perf_counter(), spec.options, progress or Progress()
    table = summarise(rows, options, progress)
    encoding, summary = table.reader.encoding, table.summary
    objective, causes = objective_of(summary, options.fit_intercept, options.penalised)
    objective, penalty = penalise(objective, table.folds, options, progress)
    plan, names = plan_descent(objective, options), [encoding.terms[t] for t in objective.terms]
    solution, trajectory = _descend(plan, spec.start(objective, encoding.terms), names, progress)

    freedom = summary.rows - len(names) - objective.intercept
    notes = [*table.notes, *advice.dependence_notes(encoding, causes, freedom > 0)]
    if plan.diverges:
        training = _training(plan, solution, began)
        result = Result(notes=notes, features=list(encoding.types), training=training)
        return Fit(result, trajectory, error=advice.diverged(plan))

    metrics = fit_metrics(summary, objective, solution)
    if options.cv_folds:
        metrics = cross_validated(metrics, table.folds, objective, summary.means[-1], penalty)
        notes += advice.score_notes(metrics, options.cv_folds, bool(names))
    caveats = [] if solution.converged else [advice.not_converged(plan, solution)]
    notes += caveats
    if caveats and metrics.cv_rmse is not None:
        notes.append(advice.scored_at_optimum())
    if encoding.target.log:
        notes.append(advice.logged_target(encoding))

    slopes = np.zeros(len(encoding.terms))
    slopes[objective.terms] = solution.slopes + 0.0  # no −0
    model, root = FittedModel(encoding, solution.intercept, slopes, caveats), None
    why_not = advice.no_inference(options.penalised, solution.converged, freedom)
    if options.standard_errors == "hc3" and not why_not:
        root = hc3(rows, table, objective, model, progress.stage(0.9, 1))
        why_not = "HC3 is undefined where one row decides a coefficient" if root is None else None
    sigma, sample = metrics.residual_std_error or 0, _sample(table, model)
    statistics = Statistics(
        objective, summary.weight, freedom, sigma, root, options.standard_errors, why_not, sample
    )
    model = replace(model, statistics=statistics).trimmed(table.reader.selection.named)
    result = Result(
        notes=notes,
        features=list(model.encoding.types),
        intercept=solution.intercept,
        coefficients=dict.fromkeys(encoding.terms)
        | dict(zip(names, slopes[objective.terms], strict=True)),
        training=_training(plan, solution, began),
        metrics=metrics,
        penalty=penalty,
    )
    return Fit(result, trajectory, model)


def _descend(
    plan: Plan, start: tuple[float, Floats], terms: list[str], progress: Progress
) -> tuple[Solution, Trajectory]:
    recorder, report = Recorder(plan.coordinates, terms), progress.stage(0.7, 0.9)
    for step in descend(plan, plan.coordinates.position(*start)):
        recorder.add(step)
        progress.history = recorder.trajectory
        report(step.iteration / plan.max_iterations)
    progress.history = None
    return judge(plan, step), recorder.trajectory()


def _training(plan: Plan, solution: Solution, began: float) -> Training:
    return Training(
        iterations=solution.iterations,
        stop_reason=solution.stop_reason,
        converged=solution.converged,
        distance_to_optimum=finite(solution.distance),
        optimizer=plan.optimizer,
        scaling=plan.coordinates.scaling,
        learning_rate=plan.learning_rate,
        max_learning_rate=plan.max_learning_rate,
        seconds=time.perf_counter() - began,
    )


def _sample(table: Summarised, model: FittedModel) -> Sample:
    return Sample(
        actual=np.concatenate([[], *(part.target for part in table.sample)]),
        fitted=np.concatenate([[], *(model.linear(part.design) for part in table.sample)]),
        first=np.concatenate([[], *(part.design.dense[:, :1].ravel() for part in table.sample)]),
    )
