"""Finding the optimum of a loss that is not squared error, also where the rows alone have none."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradserve.fitting.solvers.landscape import Landscape, usual_values
from gradserve.regression.descent.newton import Iterate, Sums, newton
from gradserve.regression.design import Floats
from gradserve.regression.families import Family
from gradserve.regression.optima.objective import Objective

# A prior's spread for a slope, over an indicator's whole range or two deviations of a number.
WEAK_PRIOR = 2.5  # after Gelman and others, for terms that separate the outcomes
FAINT_PRIOR = 10  # for every term in a fit to part of the rows, where any may separate them


@dataclass(frozen=True)
class Solver:
    landscape: Landscape
    objective: Objective  # for its penalty and its bounds
    unit: float  # the size of a change in η that matters
    separating: frozenset[int] = frozenset()  # places among the fitted terms

    def exact(
        self, family: Family, start: Floats, precision: float, watch: Callable[[Iterate], bool]
    ) -> tuple[Iterate, frozenset[int]]:
        """The last position that `watch` let through, and any more terms that run to infinity."""
        regulariser = self.landscape.frame.regulariser(self.objective, self.prior())
        start = regulariser.nearest(start)
        steps = newton(
            self.landscape,
            family,
            regulariser,
            start,
            self.unit,
            by_descent=True,
            gauge=self._gauge,
        )
        for here in steps:
            if runaways := self._runaways(here) - self.separating:
                return here, runaways
            if not watch(here) or here.distance <= precision:
                break
        return here, frozenset()

    def rough(
        self, family: Family, start: Floats, precision: float, sums: Sums | None = None
    ) -> tuple[Family, Floats]:
        """A fit to part of the rows, by direct solves."""
        regulariser = self.landscape.frame.regulariser(self.objective, self.prior(FAINT_PRIOR))
        if not family.robust:  # a class may have no row here, and would take its level for ever
            regulariser.quadratic[0, 0] += self._evidence / self.landscape.table.summary.rows / 1e4
        if sums is None:
            start = regulariser.nearest(start)
        for here in newton(
            self.landscape, family, regulariser, start, self.unit, sums=sums, gauge=self._gauge
        ):
            if here.distance <= (min(precision, 1e-3) if family.robust else precision):
                return here.family, here.position + (0 if family.robust else here.step)
        return here.family, here.position

    def among(self, cells: list[int] | None, sampled: bool = False) -> "Solver":
        return replace(self, landscape=replace(self.landscape, cells=cells, sampled=sampled))

    def prior(self, elsewhere: float = np.inf) -> Floats:
        """The ridge that priors on the slopes amount to, as its square root."""
        table, objective = self.landscape.table, self.objective
        spreads = np.full(len(objective.terms), elsewhere * self.unit)
        spreads[list(self.separating)] = WEAK_PRIOR
        design = table.sample.rows.design
        indicator = np.isin(objective.terms, design.order[: design.sparse_width])
        sizes = np.where(indicator & (objective.scales <= 0.5), 1, 2 * self._spreads)
        prior: Floats = sizes / spreads * np.sqrt(self._evidence / table.summary.rows)
        return prior

    @cached_property
    def sample_suffices(self) -> bool:
        """Whether the sample has enough of each outcome to stand in for all rows."""
        table = self.landscape.table
        outcome, y = table.reader.encoding.outcome, table.sample.rows.target
        counts = (
            np.bincount(y.astype(np.intp), minlength=len(outcome.classes))
            if outcome.classes
            else [np.count_nonzero(y)]
        )
        return table.is_small or bool(np.sort(counts)[-2:][0] >= 100 and min(counts) >= 3)

    @cached_property
    def _spreads(self) -> Floats:
        return usual_values(self.landscape.table, self.objective)[1]

    @cached_property
    def _gauge(self) -> Floats:
        """A step counts by what it does to the farthest rows too, whose curvature it may change."""
        return np.append(1, self.objective.scales / self.landscape.frame.objective.scales)[:, None]

    @cached_property
    def _evidence(self) -> float:
        """The curvature that one telling row adds: for a label or a count, 1."""
        table = self.landscape.table
        family, y = table.reader.encoding.outcome.family, table.sample.rows.target
        if family.link != "log":
            return 1e-4 * self.unit if family.robust else 1
        least = y[y > 0].min(initial=table.reader.encoding.target.high, keepdims=True)
        return float(family.information(least, np.log(least))[0])

    def _runaways(self, here: Iterate) -> frozenset[int]:
        """The terms of a step that moves only rows whose outcomes are already all but certain."""
        frame, family, step = self.landscape.frame, here.family, here.step
        if family.robust or self.objective.penalty.strength or not step[1:].any():
            return frozenset()
        slopes = (frame.mapping.matrix @ step)[self.objective.terms]
        moved = (step[0] ** 2).sum() + ((self.objective.factor[:-1, :-1] @ slopes) ** 2).sum()
        moved = min(moved, ((slopes * self._spreads[:, None]) ** 2).sum())  # but for far rows
        ridge = frame.regulariser(self.objective, self.prior()).quadratic
        bent = step.ravel() @ here.sums.hessian @ step.ravel() / here.sums.weight
        bent += np.vdot(step, ridge @ step)
        certain = max(1e-6 / self.landscape.table.summary.rows, 1e-9) * self._evidence
        if bent > certain * moved or moved * self.landscape.table.summary.rows < 0.01:
            return frozenset()
        sizes = abs(slopes).max(axis=1) * self._spreads
        return frozenset(np.flatnonzero(sizes > 1e-3 * sizes.max()).tolist())
