"""Descents that step over the rows themselves: the textbook's batch loop, and stochastic ones.

The optimum is known by then. It sets the default rate, and is what the end is measured against.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradserve.fitting import advice
from gradserve.fitting.estimate import Estimate
from gradserve.fitting.problem import Frame, Problem
from gradserve.fitting.progress import Progress
from gradserve.fitting.shuffling import batches
from gradserve.fitting.spec import Spec
from gradserve.fitting.summarising import Summarised
from gradserve.regression.coordinates import Coordinates
from gradserve.regression.descent import CONVERGED, RUNAWAY, Step
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.families import Family
from gradserve.regression.history import Recorder
from gradserve.regression.metrics import finite
from gradserve.regression.newton import Regulariser
from gradserve.regression.stochastic import Rates, stochastic_steps
from gradserve.schemas.models import StopReason, Training
from gradserve.schemas.training import Schedule, TrainOptions

EPOCHS = 30
MOMENTUM = 0.9
BATCH_CELLS = 2e9  # by default, a batch descent ends once it has read this many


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
    scaling = options.scaling
    if scaling == "auto":
        free = options.learning_rate == "auto" and objective.is_smooth
        scaling = "whiten" if free else "standardize"
    coordinates = Coordinates(objective, scaling)
    frame = Frame(coordinates, table.basis, len(null.slopes))
    frame = replace(optimum.frame, coordinates=coordinates) if optimum else frame
    run = _Run(
        Problem(table, frame, progress.stage(0.85, 0.85)),
        optimum.family if optimum else Family(),
        frame.regulariser(objective, optimum.prior if optimum else None),
        frame.position(best.coefficients),
        unit,
        options,
    )
    start = run.regulariser.nearest(_start(run, null, spec))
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
    training = run.training(
        last, least, diverged=last.cost > max(first.cost, 2 * least) * (1 + 1e-9)
    )
    ended = replace(best, training=training, trajectory=recorder.trajectory())
    if training.stop_reason == "diverged":
        return replace(ended, error=advice.diverged_over_rows(training))
    notes = [*best.notes, *([] if training.converged else [advice.stopped_short(training)])]
    return replace(ended, coefficients=frame.coefficients(position), notes=notes)


def _start(run: "_Run", null: Coefficients, spec: Spec) -> Floats:
    frame, options = run.problem.frame, spec.options
    objective, terms = frame.objective, run.problem.table.reader.encoding.terms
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


@dataclass(frozen=True)
class _Run:
    problem: Problem
    family: Family
    regulariser: Regulariser
    best: Floats
    unit: float
    options: TrainOptions

    def batch(self, position: Floats) -> Iterator[Step]:
        """θ ← θ − α∇J, with Nesterov's momentum if asked for."""
        momentum, rate = MOMENTUM * (self.options.optimizer == "momentum"), self.rate
        tolerance, before, size = self.options.tolerance, position, 0.0
        for iteration in range(self.limit + 1):
            cost, gradient = self._evaluate(position)
            yield Step(iteration, position.ravel(), cost, float(np.linalg.norm(gradient)), size)
            if iteration and tolerance != 0 and size <= (tolerance or 1e-12):
                return
            ahead = position + momentum * (position - before)
            gradient = self._evaluate(ahead)[1] if momentum else gradient
            before, position = position, self.regulariser.nearest(ahead - rate * gradient, rate)
            size = self._length(position - before)

    def stochastic(self, position: Floats) -> Iterator[Step]:
        """A cost on all rows is a pass, so but for squared error it is taken only now and then."""
        options, table, frame = self.options, self.problem.table, self.problem.frame
        per_epoch = self._steps_per_epoch
        every = -(-per_epoch // 10) if table.is_small else per_epoch
        every = 1 if type(self.family) is Family else every
        rows = batches(table, frame.mapping, self._size, -(-self.limit // per_epoch), options.seed)
        rates = Rates(self.rate, self._schedule, per_epoch, self.limit)
        how = self._size, options.optimizer == "adam", frame.reference
        yield Step(
            0,
            position.ravel(),
            self.cost(position),
            float(np.linalg.norm(self._evaluate(position)[1])),
            0,
        )
        steps = stochastic_steps(rows, self.family, self.regulariser, position, rates, *how)
        for iteration, (moved, gradient) in zip(range(1, self.limit + 1), steps, strict=False):
            if iteration % every == 0 or iteration == self.limit:
                steepness, size = (
                    math.sqrt(np.vdot(gradient, gradient)),
                    self._length(moved - position),
                )
                yield Step(iteration, moved.ravel(), self.cost(moved), steepness, size)
            elif iteration % 1000 == 0:
                self.problem.report(0)
            position = moved

    def cost(self, position: Floats) -> float:
        if type(self.family) is not Family:
            return self._evaluate(position)[0]
        errors = self._squares @ np.append(position, -1)
        return float(errors @ errors) / 2 + self.regulariser.cost(position)

    def training(self, last: Step, least: float, diverged: bool) -> Training:
        frame, options = self.problem.frame, self.options
        distance = self._length(last.position.reshape(frame.shape) - self.best)
        reason: StopReason = "max_iterations" if last.iteration == self.limit else "small_step"
        return Training(
            iterations=last.iteration,
            stop_reason="diverged" if diverged else reason,
            converged=not diverged and distance <= CONVERGED,
            distance_to_optimum=finite(distance),
            excess_cost=finite(max(last.cost / least - 1, 0)) if least else None,
            optimizer="batch" if options.optimizer == "auto" else options.optimizer,
            scaling=frame.coordinates.scaling,
            learning_rate=self.rate,
            max_learning_rate=2 / self._stiffness,
            passes=last.iteration / self._steps_per_epoch,
            batch_size=self._size if options.stochastic else None,
            schedule=self._schedule if options.stochastic else None,
            seconds=0,
        )

    @cached_property
    def limit(self) -> int:
        options, table = self.options, self.problem.table
        if options.stochastic:
            steps = (options.epochs or EPOCHS) * self._steps_per_epoch
            return min(steps, options.max_iterations or steps)
        affordable = BATCH_CELLS / (table.summary.rows * self.best.size)
        return options.max_iterations or int(np.clip(affordable, 100, 10_000))

    @cached_property
    def rate(self) -> float:
        options = self.options
        if options.learning_rate != "auto":
            return options.learning_rate
        if options.optimizer == "adam":
            # Each step is about the rate long, and half the run must do to cover the way.
            way = max(abs(self.best[1:]).max(initial=0), self.unit)
            return way * min(0.3, 30 / self.limit) * (0.2 if self._schedule == "constant" else 1)
        if not options.stochastic or self._schedule == "cosine":
            return 1 / self._stiffness
        # These rates stay large, so they must be small enough for their noise to cost under 1%.
        quiet = 0.01 * self._size / self.best.size / self._curvatures[0]
        return min(1 / self._stiffness, quiet * (1 if self._schedule == "constant" else EPOCHS))

    @property
    def _schedule(self) -> Schedule:
        return self.options.schedule or (
            "cosine" if self.options.learning_rate == "auto" else "constant"
        )

    @cached_property
    def _size(self) -> int:
        options, rows = self.options, self.problem.table.summary.rows
        usual = 1 if options.optimizer == "sgd" else int(np.clip(rows // 100, 4, 1024))
        return min(options.batch_size or usual, rows) if options.stochastic else rows

    @property
    def _steps_per_epoch(self) -> int:
        return -(-self.problem.table.summary.rows // self._size)

    @cached_property
    def _curvatures(self) -> tuple[float, float]:
        """The greatest of the whole cost, and of one row's loss."""
        frame, rows = self.problem.frame, self.problem.table.sample.rows
        z, weights = frame.mapping.apply(rows.design), rows.each_weight / rows.each_weight.mean()
        if self.family.robust:  # which has no curvature far from the optimum, and a vast one there
            bends = weights / self._residual_size
        elif self.family.link == "identity":
            bends = weights
        elif self.family.link == "log":
            eta = frame.coefficients(self.best).linear(rows.design)
            bends = weights * np.maximum(
                *(self.family.derivatives(rows.target, e)[1] for e in (eta, 0 * eta + eta.mean()))
            )
        else:
            bends = weights / (2 if frame.classes else 4)
        whole = np.linalg.eigvalsh((z.T * bends) @ z / len(z) + self.regulariser.quadratic)[-1]
        return float(whole) or 1, float((bends * (z * z).sum(axis=1)).max())

    @property
    def _residual_size(self) -> float:
        rows = self.problem.table.sample.rows
        misses = rows.target - self.problem.frame.coefficients(self.best).linear(rows.design)
        return math.sqrt(self.unit * float(np.median(abs(misses)))) or self.unit

    @property
    def _stiffness(self) -> float:
        """The curvature that a step must respect: a batch of one has a single row's."""
        whole, single = self._curvatures
        return whole + single / self._size * self.options.stochastic

    @cached_property
    def _squares(self) -> Floats:
        """A with squared error ‖A·(θ, −1)‖², which the summary gives."""
        frame = self.problem.frame
        objective, mapping = frame.objective, frame.mapping
        stretch = mapping.matrix[objective.terms]
        level = np.append(mapping.offset + objective.means[:-1] @ stretch, objective.means[-1])
        return np.vstack(
            [level, np.column_stack([objective.factor[:, :-1] @ stretch, objective.factor[:, -1]])]
        )

    def _evaluate(self, position: Floats) -> tuple[float, Floats]:
        sums = self.problem(self.family, position, "none")
        cost = self.family.true_cost(sums.loss / sums.weight, sums.figures / sums.weight)
        gradient = sums.gradient / sums.weight + self.regulariser.quadratic @ position
        return cost + self.regulariser.cost(position), gradient

    def _length(self, change: Floats) -> float:
        """In standardised coordinates, whatever the scaling."""
        measured = self._gauge @ change
        return math.sqrt(np.vdot(measured, measured))

    @cached_property
    def _gauge(self) -> Floats:
        frame = self.problem.frame
        slopes = frame.mapping.matrix[frame.objective.terms] * frame.objective.scales[:, None]
        return np.vstack([self._squares[0, :-1], slopes]) / self.unit
