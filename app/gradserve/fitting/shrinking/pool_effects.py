"""The effects of pooled categories that have too many levels for the summary."""

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from gradserve.features.priors import priors_among
from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.fitting.shrinking.reweighted import working_basis
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.families import Family
from gradserve.regression.optima.objective import Objective
from gradserve.regression.optima.pooling import LevelSums, pooling_strength
from gradserve.regression.optima.shrinkage import ROUGH, precision_of, solved, steadying, tuned
from gradserve.regression.sums.moments import Basis, centring
from gradserve.regression.sums.working import known_dispersion, working, working_rows

SWEEPS = 20  # over all pools; for squared error, one pool needs only one
SETTLED = 2e-3  # a change in η, against its spread


@dataclass(frozen=True)
class Pool:
    span: slice  # of the effects
    strength: float = 0
    effective_terms: float = 0
    std_dev: float = 0  # of its true effects


@dataclass(frozen=True)
class Pooled:
    pools: list[Pool]
    fit: Coefficients
    effects: Floats
    information: Floats  # on the level and the fitted terms, with the last pool's effects free

    @property
    def whole(self) -> Coefficients:
        return self.fit._replace(effects=self.effects)


def pooled_optimum(
    table: Summarised, objective: Objective, null: Coefficients, report: Report
) -> Pooled:
    """Each pass solves for one pool's effects together with the coefficients of all terms."""
    encoding, design = table.reader.encoding, table.sample.rows.design
    pools = [Pool(span) for span in encoding.pool_spans]
    found = Pooled(pools, null, np.zeros(pools[-1].span.stop), np.eye(0))
    for _ in range(1 if encoding.outcome.name == "gaussian" and len(pools) == 1 else SWEEPS):
        before = found.whole.linear(design)
        for number in range(len(pools)):
            found = _step(table, objective, found, number, report)
        if np.std((eta := found.whole.linear(design)) - before) <= SETTLED * eta.std():
            break
    return found


def _step(
    table: Summarised, objective: Objective, last: Pooled, number: int, report: Report
) -> Pooled:
    encoding, summary, span = table.reader.encoding, table.summary, last.pools[number].span
    family, terms, lead = encoding.outcome.family, objective.terms, int(objective.intercept)
    basis, objective = working_basis(table, objective)
    sums = table.reduce(partial(_level_sums, family, basis, last, number), add, report)
    columns = centring(basis, terms, objective.means, np.ones(len(terms)))[:, 1 - lead :]
    gram = sums.total.gram_of(columns)
    steady = np.diag(steadying(np.diag(gram)[:-1]) * (np.arange(len(gram) - 1) >= lead))
    rows = summary.rows - sum(pool.effective_terms for pool in last.pools if pool.span != span)
    freedom = max(rows - len(steady) + len(encoding.shrunk), 1)
    dispersion = known_dispersion(family, summary.weight / summary.rows)
    untuned = [replace(p, terms=p.terms + lead) for p in priors_among(encoding, terms)]
    for _ in range(2 if untuned else 1):  # the pool's strength and the others' take turns
        priors = tuned(gram + np.pad(steady, (0, 1)), untuned, rows, dispersion, ROUGH)
        precision = steady + precision_of(priors, len(steady))
        strength = pooling_strength(sums, columns, precision, freedom, dispersion)
        gram = sums.eliminated(strength, columns)
    own, effects, pools = solved(gram, precision), last.effects.copy(), [*last.pools]
    effects[span] = found = sums.effects(strength, columns @ np.append(-own, 1))
    variance = dispersion or max(gram[-1, -1] - gram[-1, :-1] @ own, 1e-300) / freedom
    effective = min(strength * float(found @ found) / variance, len(found))  # so it is, under REML
    pools[number] = Pool(span, strength, effective, (variance / strength) ** 0.5)
    intercept = own[:lead].sum() + objective.means[-1] - objective.means[:-1] @ own[lead:]
    fit = Coefficients(intercept, own[lead:]).among(terms, len(encoding.terms))
    return Pooled(pools, fit, effects, (gram[:-1, :-1] + precision) / variance)


def _level_sums(family: Family, basis: Basis, last: Pooled, number: int, own: Encoded) -> LevelSums:
    design, span = own.rows.design, last.pools[number].span
    assert design.levels is not None
    rows, places = working_rows(family, own.rows, last.whole), design.levels[:, number]
    others = design.pooled(last.effects).sum(axis=1) - last.effects[places]
    rows = replace(rows, target=rows.target - others)
    return LevelSums.of(rows, basis, places - span.start, span.stop - span.start)


def with_own_effects(
    table: Summarised, pooled: Pooled, folds: dict[int, Coefficients], report: Report
) -> dict[int, Coefficients]:
    """Each fold with the effects that its own training rows give, by a step from the model's."""
    family = table.reader.encoding.outcome.family
    cells = {t: c for c, t in table.reader.split.pairs}
    fits = [(fit._replace(effects=pooled.effects), cells[test]) for test, fit in folds.items()]
    sums = table.reduce(partial(_residual_sums, family, fits, len(pooled.effects)), add, report)
    strengths = np.zeros(len(pooled.effects))
    for pool in pooled.pools:
        strengths[pool.span] = pool.strength
    return {
        test: fit._replace(effects=(residuals + weights * pooled.effects) / (weights + strengths))
        for (test, fit), (residuals, weights) in zip(folds.items(), sums, strict=True)
    }


def _residual_sums(
    family: Family, fits: list[tuple[Coefficients, list[int]]], levels: int, own: Encoded
) -> Floats:
    rows, sums = own.rows, np.zeros((len(fits), 2, levels))
    assert rows.design.levels is not None
    for (fit, cells), (residuals, totals) in zip(fits, sums, strict=True):
        target, weights = working(family, rows.target, eta := fit.linear(rows.design))
        weights = weights * rows.each_weight * np.isin(own.cells, cells)
        for places in rows.design.levels.T:
            np.add.at(residuals, places, weights * (target - eta))
            np.add.at(totals, places, weights)
    return sums
