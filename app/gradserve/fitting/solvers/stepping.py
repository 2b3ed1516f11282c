"""The steps of a descent over the rows, and the rate and length that suit it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from gradserve.fitting.passes.shuffling import batches
from gradserve.fitting.solvers.landscape import Landscape
from gradserve.regression.descent.loop import Step
from gradserve.regression.descent.newton import Regulariser
from gradserve.regression.descent.stochastic import Rates, stochastic_steps
from gradserve.regression.design import Floats
from gradserve.regression.families import Family
from gradserve.schemas.training import Schedule, TrainOptions

EPOCHS = 30
MOMENTUM = 0.9
BATCH_CELLS = 2e9  # by default, a batch descent ends once it has read this many


@dataclass(frozen=True)
class Run:
    landscape: Landscape
    family: Family
    regulariser: Regulariser
    best: Floats
    unit: float
    options: TrainOptions
    boldness: float = 1  # times the rate that is safe for every row

    def steps(self, start: Floats) -> Iterator[tuple[Floats, Floats]]:
        options, frame, per_epoch = self.options, self.landscape.frame, self.steps_per_epoch
        epochs = -(-self.limit // per_epoch)
        rows = batches(self.landscape.table, frame.mapping, self.size, epochs, options.seed)
        rates = Rates(self.rate, self.schedule, per_epoch, self.limit)
        how = self.size, options.optimizer == "adam", frame.reference
        steps = stochastic_steps(rows, self.family, self.regulariser, start, rates, *how)
        return islice(steps, self.limit)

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
            size = self.length(position - before)

    def stochastic(self, position: Floats) -> Iterator[Step]:
        """A cost on all rows is a pass, so but for squared error it is taken only now and then."""
        table, per_epoch = self.landscape.table, self.steps_per_epoch
        every = -(-per_epoch // 10) if table.is_small else per_epoch
        every = 1 if type(self.family) is Family else every
        yield Step(
            0,
            position.ravel(),
            self.cost(position),
            float(np.linalg.norm(self._evaluate(position)[1])),
            0,
        )
        for iteration, (moved, gradient) in enumerate(self.steps(position), 1):
            if iteration % every == 0 or iteration == self.limit:
                steepness = math.sqrt(np.vdot(gradient, gradient))
                size = self.length(moved - position)
                yield Step(iteration, moved.ravel(), self.cost(moved), steepness, size)
            elif iteration % 1000 == 0:
                self.landscape.report(0)
            position = moved

    def cost(self, position: Floats) -> float:
        if type(self.family) is not Family:
            return self._evaluate(position)[0]
        errors = self._squares @ np.append(position, -1)
        return float(errors @ errors) / 2 + self.regulariser.cost(position)

    @cached_property
    def limit(self) -> int:
        options, table = self.options, self.landscape.table
        if options.stochastic:
            steps = (options.epochs or EPOCHS) * self.steps_per_epoch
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
            way *= self.boldness
            return way * min(0.3, 30 / self.limit) * (0.2 if self.schedule == "constant" else 1)
        if not options.stochastic or self.schedule == "cosine":
            return self.boldness / self.stiffness
        # These rates stay large, so they must be small enough for their noise to cost under 1%.
        quiet = 0.01 * self.size / self.best.size / self._curvatures[0]
        return self.boldness * min(
            1 / self.stiffness, quiet * (1 if self.schedule == "constant" else EPOCHS)
        )

    @property
    def schedule(self) -> Schedule:
        return self.options.schedule or (
            "cosine" if self.options.learning_rate == "auto" else "constant"
        )

    @cached_property
    def size(self) -> int:
        options, rows = self.options, self.landscape.table.summary.rows
        usual = 1 if options.optimizer == "sgd" else int(np.clip(rows // 100, 4, 1024))
        return min(options.batch_size or usual, rows) if options.stochastic else rows

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.landscape.table.summary.rows // self.size)

    @cached_property
    def _curvatures(self) -> tuple[float, float]:
        """The greatest of the whole cost, and of one row's loss."""
        frame, rows = self.landscape.frame, self.landscape.table.sample.rows
        z = frame.mapping.apply(rows.design)
        weights = rows.each_weight / rows.each_weight.mean()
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
        rows = self.landscape.table.sample.rows
        misses = rows.target - self.landscape.frame.coefficients(self.best).linear(rows.design)
        return math.sqrt(self.unit * float(np.median(abs(misses)))) or self.unit

    @property
    def stiffness(self) -> float:
        """The curvature that a step must respect: a batch of one has a single row's."""
        whole, single = self._curvatures
        return whole + single / self.size * self.options.stochastic

    @cached_property
    def _squares(self) -> Floats:
        """A with squared error ‖A·(θ, −1)‖², which the summary gives."""
        frame = self.landscape.frame
        objective, mapping = frame.objective, frame.mapping
        stretch = mapping.matrix[objective.terms]
        level = np.append(mapping.offset + objective.means[:-1] @ stretch, objective.means[-1])
        return np.vstack(
            [level, np.column_stack([objective.factor[:, :-1] @ stretch, objective.factor[:, -1]])]
        )

    def _evaluate(self, position: Floats) -> tuple[float, Floats]:
        sums = self.landscape(self.family, position, "none")
        cost = self.family.true_cost(sums.loss / sums.weight, sums.figures / sums.weight)
        gradient = sums.gradient / sums.weight + self.regulariser.quadratic @ position
        return cost + self.regulariser.cost(position), gradient

    def length(self, change: Floats) -> float:
        """In standardised coordinates, whatever the scaling."""
        measured = self._gauge @ change
        return math.sqrt(np.vdot(measured, measured))

    @cached_property
    def _gauge(self) -> Floats:
        frame = self.landscape.frame
        slopes = frame.mapping.matrix[frame.objective.terms] * frame.objective.scales[:, None]
        return np.vstack([self._squares[0, :-1], slopes]) / self.unit
