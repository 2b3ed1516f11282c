"""A loss over the rows as a function of a position, in coordinates that the summary supplies."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add

import numpy as np

from gradserve.fitting.progress import Report
from gradserve.fitting.summarising import Summarised
from gradserve.regression.coordinates import Coordinates
from gradserve.regression.design import Coefficients, Floats, Observations, chunks
from gradserve.regression.families import Family
from gradserve.regression.inference import Whitener
from gradserve.regression.moments import Basis, Transform, centring, moments
from gradserve.regression.newton import Regulariser, Sums
from gradserve.regression.objective import Objective


@dataclass(frozen=True)
class Frame:
    """How a position stands for coefficients. A row's coordinates z make η = z·θ + its offset."""

    coordinates: Coordinates
    basis: Basis
    width: int  # terms, fitted or not
    classes: int = 0  # of a multinomial model
    reference: bool = True  # whether its first class is held at 0; a penalty makes that needless

    @property
    def objective(self) -> Objective:
        return self.coordinates.objective

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.objective.terms) + 1, self.classes - self.reference if self.classes else 1

    @cached_property
    def mapping(self) -> Whitener:
        """x ↦ z."""
        intercepts, slopes = self.coordinates.coefficients(np.eye(self.shape[0]))
        matrix = np.zeros((self.width, self.shape[0]))
        matrix[self.objective.terms] = slopes.T
        return Whitener(matrix, intercepts * self.objective.intercept)

    @cached_property
    def columns(self) -> Transform:
        """z from the columns of the basis."""
        objective, scaling = self.objective, self.coordinates.scaling
        means = objective.means * (scaling != "none")
        stretch = self.mapping.matrix[objective.terms, 1:]
        stretch = stretch if scaling == "whiten" else np.diag(stretch)
        return centring(self.basis, objective.terms, means, stretch)[:, :-1]

    def coefficients(self, position: Floats) -> Coefficients:
        intercepts, slopes = self.mapping.offset @ position, self.mapping.matrix @ position + 0.0
        if (bounds := self.objective.bounds) is not None:  # which rounding may have left
            terms = self.objective.terms
            slopes[terms] = slopes[terms].clip(*bounds[:, :, None])
        if not self.classes:
            return Coefficients(float(intercepts[0]), slopes[:, 0])
        first = int(self.reference)
        return Coefficients(np.pad(intercepts, (first, 0)), np.pad(slopes, [(0, 0), (first, 0)]))

    def position(self, coefficients: Coefficients) -> Floats:
        intercepts = np.atleast_1d(coefficients.intercept)
        slopes = coefficients.slopes.reshape(self.width, len(intercepts))[self.objective.terms]
        if self.classes and self.reference:
            intercepts, slopes = intercepts[1:] - intercepts[0], slopes[:, 1:] - slopes[:, :1]
        return np.column_stack(list(map(self.coordinates.position, intercepts, slopes.T)))

    def regulariser(self, penalised: Objective, prior: Floats | None = None) -> Regulariser:
        """`prior` adds a ridge of its own on each slope, in original units."""
        stretch = self.mapping.matrix[penalised.terms]
        rows = penalised.ridge @ stretch
        if prior is not None:
            rows = np.vstack([rows, (prior[:, None] * stretch)[prior > 0]])
        bounds = None if penalised.bounds is None else penalised.bounds / np.diag(stretch[:, 1:])
        l1 = np.append(0, penalised.penalty.l1 * penalised.scales * np.diag(stretch[:, 1:]))
        return Regulariser(rows.T @ rows, l1[:, None], bounds)

    @np.errstate(over="ignore", invalid="ignore")  # a step may go too far, and is then halved
    def sums(
        self, family: Family, position: Floats, rows: Observations, curvature: str = "observed"
    ) -> Sums:
        """`curvature` is "observed", "expected" or "none"."""
        y, weights, eta = (
            rows.target,
            rows.each_weight,
            self.coefficients(position).linear(rows.design),
        )
        scores, curvatures = family.derivatives(y, eta)
        scores = self.free(scores) * weights[:, None]
        gradient = self.mapping.matrix.T @ rows.design.transposed(scores)
        gradient += np.outer(self.mapping.offset, scores.sum(axis=0))
        figures = [weights @ each for each in family.figures(y, eta)]
        if curvature == "expected":
            curvatures = family.information(y, eta)
            figures = [(scores[:, 0] ** 2 / (weights * curvatures)).sum(), (scores**2).sum()]
        hessian = np.zeros((0, 0)) if curvature == "none" else self._hessian(rows, curvatures)
        loss = float(weights @ family.losses(y, eta))
        return Sums(float(weights.sum()), loss, -gradient, hessian, np.array(figures))

    def free(self, by_class: Floats) -> Floats:
        """A column for each of the position's."""
        return by_class[:, int(self.reference) :] if self.classes else by_class[:, None]

    def _hessian(self, rows: Observations, curvatures: Floats) -> Floats:
        size, outputs = self.shape
        if not self.classes:
            weighted = replace(rows, weights=rows.each_weight * curvatures)
            hessian = moments(weighted, self.basis)[0].gram_of(self.columns)
            if not self.objective.intercept:
                hessian[0] = hessian[:, 0] = 0
            return hessian
        hessian, chances = np.zeros((size * outputs, size * outputs)), self.free(curvatures)
        for run in chunks(len(rows), size * outputs * (1 + rows.design.places.shape[1])):
            z = self.mapping.apply(rows.design[run]) * np.sqrt(rows.each_weight[run, None])
            shared = (z[:, :, None] * chances[run, None]).reshape(len(z), -1)
            hessian -= shared.T @ shared
            own = (z.T @ shared).reshape(size, size, outputs)
            for output in range(outputs):
                hessian[output::outputs, output::outputs] += own[:, :, output]
        return hessian


@dataclass(frozen=True)
class Problem:
    """The loss over all rows, or over the sample, or over some cells of either."""

    table: Summarised
    frame: Frame
    report: Report
    sampled: bool = False
    cells: list[int] | None = None

    def __call__(self, family: Family, position: Floats, curvature: str = "observed") -> Sums:
        frame, cells = self.frame, self.cells
        if self.sampled or self.table.is_small:
            self.report(0)
            return frame.sums(family, position, self._sample, curvature)
        work = partial(frame.sums, family, position, curvature=curvature)
        sums: Sums = self.table.reduce(lambda own: work(own.among(cells)), add, self.report)
        return sums

    def by_cell(self, family: Family, position: Floats) -> list[Sums]:
        frame, cells = self.frame, range(self.table.reader.split.cells)
        return self.table.reduce(
            lambda own: [frame.sums(family, position, own.among([cell])) for cell in cells],
            lambda first, second: list(map(add, first, second)),
            self.report,
        )

    @cached_property
    def _sample(self) -> Observations:
        return self.table.sample.among(self.cells)
