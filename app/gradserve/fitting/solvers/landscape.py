"""A loss over the rows as a function of a position, in coordinates that the summary supplies."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add

import numpy as np

from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.rows import add_each
from gradserve.regression.descent.coordinates import Coordinates
from gradserve.regression.descent.newton import Regulariser, Sums
from gradserve.regression.design import Coefficients, Floats, Observations, chunks
from gradserve.regression.families import Family
from gradserve.regression.judging.inference import Whitener
from gradserve.regression.optima.objective import Objective
from gradserve.regression.sums.moments import Basis, Transform, centring, moments
from gradserve.schemas.training import TrainOptions

FAR = 30  # times the usual deviation, from which a term's own is no scale to descend in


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

    @cached_property
    def _centred(self) -> Whitener | None:
        """The mapping from rows less the basis's typical one, if they lie so far from 0 that
        their products with the slopes would lose digits."""
        dense, shift = self.basis.order[self.basis.constant :], self.basis.shift[:-1]
        moved = shift @ self.mapping.matrix[dense]
        far = abs(shift) @ abs(self.mapping.matrix[dense])
        return (
            Whitener(self.mapping.matrix, self.mapping.offset + moved) if far.max() > 1e4 else None
        )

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
        return Regulariser(rows, l1[:, None], bounds)

    @np.errstate(over="ignore", invalid="ignore")  # a step may go too far, and is then halved
    def sums(
        self, family: Family, position: Floats, rows: Observations, curvature: str = "observed"
    ) -> Sums:
        """`curvature` is "observed", "expected" or "none"."""
        y, weights, design = rows.target, rows.each_weight, rows.design
        mapping, coefficients = self._centred or self.mapping, self.coefficients(position)
        if self._centred:
            design = replace(design, dense=design.dense - self.basis.shift[:-1])
            levels = np.pad(mapping.offset @ position, (bool(self.classes) * self.reference, 0))
            coefficients = Coefficients(levels, coefficients.slopes)
        eta = coefficients.linear(design)
        scores, curvatures = family.derivatives(y, eta)
        scores = self.free(scores) * weights[:, None]
        gradient = mapping.matrix.T @ design.transposed(scores)
        gradient += np.outer(mapping.offset, scores.sum(axis=0))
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
        hessian = np.zeros((size * outputs, size * outputs))
        chances = self.free(curvatures)
        weights = rows.each_weight
        # With the rows along the last axis, and few enough of them to stay in the cache.
        for run in chunks(len(rows), max(size * outputs * (1 + rows.design.places.shape[1]), 500)):
            z = self.mapping.apply(rows.design[run]).T.copy() * np.sqrt(weights[run])
            shared = (z[:, None] * chances[run].T).reshape(size * outputs, -1)
            hessian -= shared @ shared.T
            own = (z @ shared.T).reshape(size, size, outputs)
            for output in range(outputs):
                hessian[output::outputs, output::outputs] += own[:, :, output]
        return hessian


def frame_for(table: Summarised, objective: Objective, options: TrainOptions) -> Frame:
    """Standardised; whitened where the terms are too ill-conditioned to solve with as they are."""
    encoding, basis = table.reader.encoding, table.basis
    whiten = basis.triangle is not None and not options.penalised and not options.bounds
    middles, spreads = usual_values(table, objective)
    if (spreads < objective.scales / FAR).any() and not (
        options.penalty and options.penalty.l1_ratio
    ):
        # A far row decides its term's mean and deviation, but soon has no say in the curvature.
        means = np.append(middles, objective.means[-1]) * objective.intercept
        objective, whiten = replace(objective, means=means, scales=spreads), False
        basis = Basis(basis.order, np.append(np.median(table.sample.rows.design.dense, axis=0), 0))
    classes = len(encoding.outcome.classes) * (encoding.outcome.name == "multinomial")
    coordinates = Coordinates(objective, "whiten" if whiten else "standardize")
    return Frame(coordinates, basis, len(encoding.terms), classes, not options.penalised)


def usual_values(table: Summarised, objective: Objective) -> tuple[Floats, Floats]:
    """Each fitted term's mean and deviation, or where far rows decide those, the other rows'."""
    design, width = table.sample.rows.design, len(table.summary.means) - 1
    middles, spreads = table.summary.means[:-1].copy(), np.zeros(width)
    spreads[objective.terms] = objective.scales
    dense = design.order[design.sparse_width :]
    low, middle, high = np.quantile(
        design.dense[:: len(design.dense) // 1000 + 1], [0.1, 0.5, 0.9], axis=0
    )
    far = (low < high) & (high - low < spreads[dense] / 2)  # normal values span 2.56 deviations
    middles[dense[far]], spreads[dense[far]] = middle[far], (high - low)[far]
    return middles[objective.terms], spreads[objective.terms]


@dataclass(frozen=True)
class Landscape:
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
            add_each,
            self.report,
        )

    @cached_property
    def _sample(self) -> Observations:
        return self.table.sample.among(self.cells)
