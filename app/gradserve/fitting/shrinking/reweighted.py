"""Shrinkage for a loss that is not squared error: REML on its working least squares."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.rows import add_each
from gradserve.fitting.shrinking.squared import Shrinkage, shrink
from gradserve.regression.design import Coefficients
from gradserve.regression.families import Binomial, Family
from gradserve.regression.optima.folds import Folds
from gradserve.regression.optima.objective import Objective
from gradserve.regression.optima.shrinkage import ROUGH
from gradserve.regression.sums.moments import Basis, Moments
from gradserve.regression.sums.working import known_dispersion, working_rows

STEPS, SETTLED = 12, 0.02  # on the sample; and a change in η, against its spread, that ends them
CLASSES = 5  # the commonest, each of which is asked what it needs against the rest


def shrink_for_family(
    table: Summarised,
    objective: Objective,
    null: Coefficients,
    pairs: list[tuple[list[int], int]],
    report: Report,
) -> Shrinkage:
    outcome, rows = table.reader.encoding.outcome, table.sample.rows
    if outcome.name != "multinomial":
        found = _settled(table, objective, _Near(outcome.family, null), pairs, report)
        if not outcome.family.robust:
            return found
        # Near its optimum such a loss is about half of squared error over the residuals' size.
        size = float(np.median(abs(rows.target - found.optimum.linear(rows.design))))
        factor = 0.35 / (size or objective.spreads[-1] or 1)
        return replace(found, priors=[prior.times(factor) for prior in found.priors], by_fold={})
    even = Coefficients(0, np.zeros(len(null.slopes)))
    each = [
        _settled(table, objective, _Near(Binomial(), even, label), pairs, report)
        for label in np.argsort(-np.bincount(rows.target.astype(np.intp)))[:CLASSES].tolist()
    ]
    # The classes share one penalty, so each block takes that of the class that needs it most.
    freest = np.argmax([[block.effective_terms for block in own.blocks] for own in each], axis=0)
    priors = [each[label].priors[place] for place, label in enumerate(freest)]
    blocks = [each[label].blocks[place] for place, label in enumerate(freest)]
    return Shrinkage(priors, blocks, null, {}, None)


def working_basis(table: Summarised, objective: Objective) -> tuple[Basis, Objective]:
    """For a working target, which under a link is nowhere near the target's own mean."""
    shift, means = table.basis.shift.copy(), objective.means.copy()
    if table.reader.encoding.outcome.family.link != "identity":
        shift[-1] = means[-1] = 0
    return Basis(table.basis.order, shift), replace(objective, means=means)


@dataclass(frozen=True)
class _Near:
    family: Family
    fit: Coefficients
    label: int | None = None  # the class that is set against the rest

    def __call__(self, basis: Basis, cells: int, own: Encoded) -> list[Moments]:
        rows = own.rows
        if self.label is not None:
            rows = replace(rows, target=(rows.target == self.label).astype(float))
        return replace(own, rows=working_rows(self.family, rows, self.fit)).moments(basis, cells)


def _settled(
    table: Summarised,
    objective: Objective,
    near: _Near,
    pairs: list[tuple[list[int], int]],
    report: Report,
) -> Shrinkage:
    """Strengths and fit take turns on the sample. Then a pass finds them for all rows."""
    encoding, design, summary = table.reader.encoding, table.sample.rows.design, table.summary
    basis, objective = working_basis(table, objective)
    dispersion = known_dispersion(near.family, summary.weight / summary.rows)
    for _ in range(STEPS):
        sampled = Folds(near(basis, 1, table.sample), basis, [], {})
        before = near.fit.linear(design)
        near = replace(
            near, fit=shrink(encoding, objective, sampled, dispersion, report, ROUGH).optimum
        )
        if np.std((eta := near.fit.linear(design)) - before) <= SETTLED * eta.std():
            break
    work = partial(near, basis, table.reader.split.cells)
    cells = table.reduce(work, add_each, report)
    return shrink(encoding, objective, Folds(cells, basis, pairs, {}), dispersion, report)
