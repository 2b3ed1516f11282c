"""Descents that step over the rows themselves: the textbook's batch loop, and stochastic ones.

The optimum is known by then. It sets the default rate, and is what the end is measured against.
"""

import math
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gradserve.fitting import advice
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Progress
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.fitting.solvers.landscape import Frame, Landscape
from gradserve.fitting.solvers.stepping import Run
from gradserve.fitting.spec import Spec
from gradserve.regression.descent.coordinates import Coordinates, Scaling
from gradserve.regression.descent.history import Recorder
from gradserve.regression.descent.loop import CONVERGED, RUNAWAY, Step
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.families import Family
from gradserve.regression.judging.metrics import finite
from gradserve.schemas.models import StopReason, Training

SHORT_RUN = 50_000  # steps


def recorder_for(frame: Frame, table: Summarised) -> Recorder:
    encoding, (size, outputs) = table.reader.encoding, frame.shape
    names = [encoding.terms[term] for term in frame.objective.terms]

    def original(positions: Floats) -> tuple[Floats, Floats]:
        by_output = positions.reshape(-1, size, outputs).transpose(0, 2, 1).reshape(-1, size)
        intercepts, slopes = frame.coordinates.coefficients(by_output)
        if not frame.classes:
            return intercepts, slopes
        return np.zeros(len(positions)), np.column_stack([intercepts, slopes]).reshape(
            len(positions), -1
        )

    if frame.classes:
        labels = encoding.outcome.classes[-outputs:]
        names = [f"{label}: {name}" for label in labels for name in ("(intercept)", *names)]
    return Recorder(original, names)


def over_rows(
    table: Summarised,
    best: Estimate,
    null: Coefficients,
    unit: float,
    spec: Spec,
    progress: Progress,
) -> Estimate:
    """The estimate that such a descent arrives at, in place of the `best` one."""
    options, optimum, objective = spec.options, best.optimum, best.objective

    def run_in(scaling: Scaling) -> Run:
        coordinates = Coordinates(objective, scaling)
        frame = Frame(coordinates, table.basis, len(null.slopes))
        frame = replace(optimum.frame, coordinates=coordinates) if optimum else frame
        return Run(
            Landscape(table, frame, progress.stage(0.85, 0.85)),
            optimum.family if optimum else Family(),
            frame.regulariser(objective, optimum.prior if optimum else None),
            frame.position(best.coefficients),
            unit,
            options,
        )

    scalings: list[Scaling] = ["standardize" if options.scaling == "auto" else options.scaling]
    if options.scaling == options.learning_rate == "auto" and objective.is_smooth:
        scalings.insert(0, "whiten")
    run = _best_of(list(map(run_in, scalings)), lambda own: _start(own, null, spec))
    frame, start = run.landscape.frame, _start(run, null, spec)
    recorder, report = recorder_for(frame, table), progress.stage(0.85, 0.9)
    steps = run.stochastic(start) if options.stochastic else run.batch(start)
    first = last = next(steps)
    recorder.add(first)
    progress.history = recorder.trajectory
    for step in steps:
        if runaway := not step.cost < RUNAWAY * first.cost + sys.float_info.min:
            step = step._replace(position=last.position, cost=min(sys.float_info.max, step.cost))
        recorder.add(last := step)
        report(step.iteration / run.limit)
        if runaway:
            break
    progress.history = None
    position, least = last.position.reshape(frame.shape), run.cost(run.best)
    training = _training(
        run, last, least, diverged=last.cost > max(first.cost, 2 * least) * (1 + 1e-9)
    )
    ended = replace(best, training=training, trajectory=recorder.trajectory())
    if training.stop_reason == "diverged":
        return replace(ended, error=advice.diverged_over_rows(training))
    notes = [*best.notes, *([] if training.converged else [advice.stopped_short(training)])]
    return replace(ended, coefficients=frame.coefficients(position), notes=notes)


def _best_of(runs: list[Run], start_of: Callable[[Run], Floats]) -> Run:
    """Where the curvature varies much, a safe rate is too slow for a short run: so try bolder."""
    best, options = runs[0], runs[0].options
    short = best.limit <= SHORT_RUN and best.landscape.table.is_small
    if not (short and options.stochastic and options.learning_rate == "auto"):
        return best
    lowest, enough = math.inf, 1.005 * best.cost(best.best)
    for run in runs:
        before = math.inf
        while lowest > enough:
            [(position, _)] = deque(run.steps(start_of(run)), maxlen=1)
            if not (cost := run.cost(position)) < before:
                break
            best, lowest = (run, cost) if cost < lowest else (best, lowest)
            run, before = replace(run, boldness=3 * run.boldness), cost
    return best


def _start(run: Run, null: Coefficients, spec: Spec) -> Floats:
    return run.regulariser.nearest(_unbounded_start(run, null, spec))


def _unbounded_start(run: Run, null: Coefficients, spec: Spec) -> Floats:
    frame, options = run.landscape.frame, spec.options
    objective, terms = frame.objective, run.landscape.table.reader.encoding.terms
    if frame.classes and options.init == "zeros":
        return np.zeros(frame.shape)
    if not frame.classes and (options.init != "random" or type(run.family) is Family):
        own = Coefficients(*spec.start(objective, terms))
        return frame.position(own.among(objective.terms, len(terms)))
    # Near the model with no features, since a link makes far coefficients overflow.
    slopes = np.random.default_rng(options.seed).normal(size=null.slopes.shape)
    sizes = np.zeros(len(terms))
    sizes[objective.terms] = 0.1 * run.unit / objective.scales / math.sqrt(frame.shape[0])
    slopes = (slopes.T * sizes).T
    level = null.intercept - objective.means[:-1] @ slopes[objective.terms]
    return frame.position(Coefficients(level, slopes))


def _training(run: Run, last: Step, least: float, diverged: bool) -> Training:
    frame, options = run.landscape.frame, run.options
    distance = run.length(last.position.reshape(frame.shape) - run.best)
    reason: StopReason = "max_iterations" if last.iteration == run.limit else "small_step"
    return Training(
        iterations=last.iteration,
        stop_reason="diverged" if diverged else reason,
        converged=not diverged and distance <= CONVERGED,
        distance_to_optimum=finite(distance),
        excess_cost=finite(max(last.cost / least - 1, 0)) if least > 1e-20 * run.unit**2 else None,
        optimizer="batch" if options.optimizer == "auto" else options.optimizer,
        scaling=frame.coordinates.scaling,
        learning_rate=run.rate,
        max_learning_rate=2 * run.boldness / run.stiffness,
        passes=last.iteration / run.steps_per_epoch,
        batch_size=run.size if options.stochastic else None,
        schedule=run.schedule if options.stochastic else None,
        seconds=0,
    )
