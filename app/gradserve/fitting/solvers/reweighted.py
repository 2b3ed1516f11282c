"""Every family but the gaussian: each pass makes a weighted summary, and descent runs on that."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from gradserve.errors import Invalid
from gradserve.fitting import advice
from gradserve.fitting.passes.baselines import Baselines
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Progress
from gradserve.fitting.shrinking.reweighted import shrink_for_family
from gradserve.fitting.shrinking.squared import Shrinkage
from gradserve.fitting.solvers.estimate import Estimate, Optimum
from gradserve.fitting.solvers.first_order import over_rows, recorder_for
from gradserve.fitting.solvers.landscape import Landscape, frame_for
from gradserve.fitting.solvers.optimum import Solver
from gradserve.fitting.solvers.penalties import penalty_of
from gradserve.fitting.solvers.strengths import tune
from gradserve.fitting.spec import Spec
from gradserve.regression.descent.history import Trajectory
from gradserve.regression.descent.loop import CONVERGED, Step
from gradserve.regression.descent.newton import Iterate
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.families import Family, Huber, Quantile
from gradserve.regression.judging.metrics import finite
from gradserve.regression.optima.objective import Objective, Penalty
from gradserve.schemas.models import Metrics, Training
from gradserve.schemas.training import TrainOptions


def reweighted(
    table: Summarised, objective: Objective, baselines: Baselines, spec: Spec, progress: Progress
) -> Estimate:
    options, encoding = spec.options, table.reader.encoding
    plain = len(objective.terms) - len(encoding.shrunk) + objective.intercept
    pairs, shrinkage = table.pairs(1 if options.penalised else plain), None
    if encoding.shrunk:
        report = progress.stage(0.6, 0.6)
        shrinkage = shrink_for_family(table, objective, baselines.fitted_to(), pairs, report)
        objective = shrinkage.on(objective, table.summary.weight)
    frame = frame_for(table, objective, options)
    family, unit = _first_family(table, objective)
    solver = Solver(Landscape(table, frame, progress.stage(0.6, 0.6)), objective, unit)
    null = frame.position(baselines.fitted_to()) * objective.intercept
    penalty, trial = penalty_of(options, partial(tune, solver, family, null, pairs))
    if penalty:
        objective = replace(objective, penalty=Penalty(penalty.strength, penalty.l1_ratio))
        solver = replace(solver, objective=objective)

    start, given = null, options.init != "random" and not options.over_rows and not frame.classes
    if given:
        own = Coefficients(*spec.start(objective, encoding.terms))
        start = frame.position(own.among(objective.terms, frame.width))
        if not math.isfinite(solver.landscape(family, start, "none").loss):
            raise Invalid("bad_start", "The coefficients in init make the cost overflow.")
    elif shrinkage and not (frame.classes or family.robust):
        start = frame.position(shrinkage.optimum)
    elif not table.is_small and solver.sample_suffices:  # from a sample's optimum few passes remain
        family, start = solver.among(None, sampled=True).rough(family, null, 0.05)
    solver, best, training, trajectory = _solve(solver, family, start, options, progress)
    family = _settled(best, solver)
    coefficients, notes = frame.coefficients(best.position), []
    optimum = Optimum(
        table, frame, family, best.position, best.sums, solver.prior(), sorted(solver.separating)
    )
    if solver.separating:
        notes.append(advice.separation(encoding, objective.terms[optimum.separating].tolist()))
    estimate = Estimate(coefficients, objective, training, trajectory, notes, optimum=optimum)
    estimate = replace(estimate, shrunk=shrinkage.blocks if shrinkage else [])
    if options.over_rows:
        estimate = over_rows(table, estimate, baselines.fitted_to(), unit, spec, progress)
    elif not training.converged:
        notes.append(advice.stopped_short(training))
    if estimate.error:
        return estimate
    if trial and table.is_small:
        folds = {test: fit for (_, test), fit in zip(pairs, trial.fits, strict=True)}
    else:
        folds = dict(_folds(solver, family, best.position, pairs, shrinkage))
    return replace(estimate, metrics=Metrics(rows=table.summary.rows), penalty=penalty, folds=folds)


def _first_family(table: Summarised, objective: Objective) -> tuple[Family, float]:
    """With a scale to begin from, and the unit that distances are measured in."""
    family, y = table.reader.encoding.outcome.family, table.sample.rows.target
    if not family.robust:
        return family, 1
    spread = _typical_size(y - np.median(y)) or abs(float(y[0])) or 1
    if isinstance(family, Quantile):
        return replace(family, width=spread), spread
    freedom = 1 - objective.parameters / table.summary.rows
    return Huber(spread, max(freedom, 0.1)), spread


def _settled(best: Iterate, solver: Solver) -> Family:
    """A quantile's errors need the residuals' density, over a bandwidth like Silverman's."""
    if not isinstance(family := best.family, Quantile):
        return family
    table = solver.landscape.table
    fitted = solver.landscape.frame.coefficients(best.position).linear(table.sample.rows.design)
    residuals = table.sample.rows.target - fitted
    spread = _typical_size(residuals - np.median(residuals)) or 1e-9 * solver.unit
    return replace(family, bandwidth=0.5 * spread * table.summary.rows**-0.2)


def _typical_size(deviations: Floats) -> float:
    """The standard deviation that their median implies; their mean, if most are zero."""
    sizes = abs(deviations)
    median, mean = float(np.median(sizes)), float(sizes.mean())
    return 1.4826 * median if median > 1e-9 * np.quantile(sizes, 0.75) else mean


def _solve(
    solver: Solver, family: Family, start: Floats, options: TrainOptions, progress: Progress
) -> tuple[Solver, Iterate, Training, Trajectory]:
    """Descend to the optimum. If there is none, begin again with a prior on the terms at fault."""
    table, report = solver.landscape.table, progress.stage(0.7, 0.85)
    recorder, taken = recorder_for(solver.landscape.frame, table), list[Iterate]()
    limit, tolerance = (
        (None, None) if options.over_rows else (options.max_iterations, options.tolerance)
    )
    precision = 1e-9 if table.is_small and not isinstance(family, Quantile) else CONVERGED / 5

    def watch(here: Iterate) -> bool:
        # Narrowing a corner or changing a scale may raise the true cost. That is no step.
        if not taken or here.cost <= taken[-1].cost * (1 + 1e-13):
            last = taken[-1] if taken else here
            size = float(np.linalg.norm(here.position - last.position)) / solver.unit
            taken[:] = [here._replace(cost=min(here.cost, last.cost))]
            recorder.add(
                Step(len(recorder), here.position.ravel(), taken[0].cost, here.gradient_norm, size)
            )
            progress.history = None if options.over_rows else recorder.trajectory
        report(1 - 0.8 ** len(recorder))
        return len(recorder) - 1 != limit

    last, runaways = solver.exact(family, start, max(precision, tolerance or 0), watch)
    progress.history = None
    if runaways:
        solver = replace(solver, separating=solver.separating | runaways)
        return _solve(solver, family, start, options, progress)
    distance = last.distance if isinstance(family, Quantile) else taken[0].distance
    training = Training(
        iterations=len(recorder) - 1,
        stop_reason="max_iterations" if len(recorder) - 1 == limit else "small_step",
        converged=distance <= CONVERGED,
        distance_to_optimum=finite(distance),
        optimizer="newton",
        scaling=solver.landscape.frame.coordinates.scaling,
        learning_rate=1,
        max_learning_rate=2,
        seconds=0,
    )
    return solver, taken[0], training, recorder.trajectory()


def _folds(
    solver: Solver,
    family: Family,
    position: Floats,
    pairs: list[tuple[list[int], int]],
    shrinkage: Shrinkage | None,
) -> Iterator[tuple[int, Coefficients]]:
    """Each starts from the whole fit. On many rows one step will do, and all share its pass."""
    if not pairs:
        return
    if isinstance(family, Quantile):
        family = replace(family, width=family.bandwidth / 4)
    landscape, cells = solver.landscape, solver.landscape.by_cell(family, position)
    for training, test in pairs:
        first = reduce(add, (cells[cell] for cell in training))
        precision = 1e-3 if landscape.table.is_small else 0.05
        if shrinkage and shrinkage.by_fold:
            solver = replace(solver, objective=shrinkage.on(solver.objective, first.weight, test))
        _, own = solver.among(training).rough(family, position, precision, first)
        yield test, landscape.frame.coefficients(own)
