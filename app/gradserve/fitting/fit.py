"""A fit from start to end: summarise the rows, descend, and judge the result."""

import time
from dataclasses import dataclass, replace

import numpy as np

from gradserve.fitting import advice
from gradserve.fitting.assessment import assess
from gradserve.fitting.least_squares import least_squares
from gradserve.fitting.progress import Progress
from gradserve.fitting.reference import distributions_of
from gradserve.fitting.rows import Rows
from gradserve.fitting.spec import Spec
from gradserve.fitting.summarising import summarise
from gradserve.fitting.validation import HeldOut, validate
from gradserve.model.fitted import FittedModel
from gradserve.regression.history import Trajectory
from gradserve.regression.objective import objective_of
from gradserve.schemas.base import Failure, gathered
from gradserve.schemas.models import Result, Training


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
    table = summarise(rows, options, progress)
    encoding = table.reader.encoding
    objective, causes = objective_of(table.summary, options.fit_intercept, options.penalised)
    estimate = least_squares(table, objective, spec, progress)
    spare_rows = table.summary.rows > len(objective.terms) + objective.intercept
    notes = [*table.notes, *advice.dependence_notes(encoding, causes, spare_rows), *estimate.notes]

    def training() -> Training:
        return estimate.training.model_copy(update={"seconds": time.perf_counter() - began})

    if estimate.metrics is None:
        result = Result(notes=gathered(notes), features=list(encoding.types), training=training())
        return Fit(result, estimate.trajectory, error=estimate.error)

    validation, smearing = validate(table, estimate, progress.stage(0.9, 0.95))
    statistics, held_out = assess(table, estimate, options, progress.stage(0.95, 1))
    if options.cv_folds:
        notes += advice.score_notes(
            estimate.metrics, table.reader.split, bool(len(objective.terms))
        )
    notes += advice.target_notes(encoding, estimate.coefficients.linear(table.sample.rows.design))
    intercept, slopes = estimate.coefficients
    caveats = [note for note in notes if note.code == "not_converged"]
    model = FittedModel(encoding, intercept, slopes, caveats, smearing, statistics)
    model = model.trimmed(table.reader.selection.named)
    model = replace(model, distributions=distributions_of(model, table))
    fitted = {encoding.terms[term]: slopes[term] for term in objective.terms}
    result = Result(
        notes=gathered(notes),
        features=list(model.encoding.types),
        intercept=intercept,
        coefficients=dict.fromkeys(encoding.terms) | fitted,
        training=training(),
        metrics=estimate.metrics,
        validation=validation,
        penalty=estimate.penalty,
    )
    return Fit(result, estimate.trajectory, model, held_out)
