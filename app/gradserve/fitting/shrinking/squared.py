"""How far curves are smoothed and levels pooled: by REML, then smoother if validation says so."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from gradserve.features.encoding import Encoding
from gradserve.features.priors import priors_among
from gradserve.fitting.progress import Report
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.optima.folds import Folds, Trial, unflattered
from gradserve.regression.optima.objective import Objective
from gradserve.regression.optima.shrinkage import (
    ROUGH,
    Prior,
    centred,
    effective_terms,
    precision_of,
    rows_of,
    solved,
    tuned,
)
from gradserve.regression.sums.moments import Moments, centring
from gradserve.schemas.models import Shrunk

# REML takes rows for independent. Where they are not, it smooths too little.
SMOOTHINGS = (1, 8, 64, 512, 4096)
CLEARLY = 0.998  # of the held-out loss, for a smoother fit to be taken
# With fewer rows than this for each strength, a fold must find its own, or its score is flattered.
ROWS_A_STRENGTH = 100


@dataclass(frozen=True)
class Shrinkage:
    priors: list[Prior]
    blocks: list[Shrunk]  # one for each
    optimum: Coefficients  # solved for directly
    by_fold: dict[int, list[Prior]]  # by the cell that each never saw
    trial: Trial | None  # of that way of choosing them

    def on(self, objective: Objective, weight: float, fold: int | None = None) -> Objective:
        """For a cost that is the summed loss over `weight`."""
        priors = self.priors if fold is None else self.by_fold.get(fold, self.priors)
        spared = sum(block.terms - block.effective_terms for block in self.blocks)
        rows = rows_of(priors, len(objective.terms)) / weight**0.5
        return replace(objective, shrinkage=rows, spared=objective.spared + spared)


def shrink(
    encoding: Encoding,
    objective: Objective,
    folds: Folds,
    dispersion: float | None,
    report: Report,
    flat: float | None = None,
) -> Shrinkage:
    untuned, size = priors_among(encoding, objective.terms), len(objective.terms)
    columns = centring(folds.basis, objective.terms, objective.means, np.ones(size))
    total = reduce(add, folds.cells)
    whole = total.gram_of(columns)

    def fitter(sums: Moments, known: list[Prior], flat: float | None) -> _Fitter:
        report(0)
        gram, means = centred(sums.gram_of(columns), whole, objective.intercept)
        priors = tuned(gram, known, sums.rows - objective.intercept, dispersion, flat)
        return _Fitter(gram, means + objective.means, priors)

    full = fitter(total, untuned, flat)
    few = total.rows < ROWS_A_STRENGTH * sum(len(prior.matrices) for prior in untuned)
    fitters = {
        test: fitter(
            reduce(add, (folds.cells[c] for c in own)), untuned if few else full.priors, ROUGH
        )
        for own, test in folds.pairs
    }
    trials, chosen = list[Trial](), 1
    for smoothing in SMOOTHINGS if fitters else ():
        report(0)
        trial = folds.scored(
            objective, [each.smoothed(smoothing).fit() for each in fitters.values()]
        )
        if trials and not trial.error < CLEARLY * trials[-1].error:
            break
        trials, chosen = [*trials, trial], smoothing
    full = full.smoothed(chosen)
    return Shrinkage(
        full.priors,
        full.described(encoding, total.rows - objective.intercept, dispersion),
        full.fit().among(objective.terms, len(encoding.terms)),
        {test: each.smoothed(chosen).priors for test, each in fitters.items() if few},
        unflattered(trials) if trials else None,
    )


@dataclass(frozen=True)
class _Fitter:
    """Some rows' products about their means, and penalties that have their strengths."""

    gram: Floats
    means: Floats
    priors: list[Prior]

    def smoothed(self, factor: float) -> "_Fitter":
        priors = [prior.times(factor if prior.smooths else 1) for prior in self.priors]
        return replace(self, priors=priors)

    def fit(self) -> Coefficients:
        slopes = solved(self.gram, precision_of(self.priors, len(self.gram) - 1))
        return Coefficients(self.means[-1] - self.means[:-1] @ slopes, slopes)

    def described(self, encoding: Encoding, rows: int, dispersion: float | None) -> list[Shrunk]:
        plain = len(self.gram) - 1 - len(encoding.shrunk)
        left = max(self.gram[-1, -1] - self.gram[-1, :-1] @ self.fit().slopes, 0)
        variance = dispersion or left / max(rows - plain, 1)
        blocks = [block for block in encoding.blocks if encoding.shrinks(block)]
        return [
            Shrunk(
                name=encoding.name(block),
                terms=len(prior.terms),
                effective_terms=effective,
                std_dev=None if prior.smooths else (variance / prior.precision[0, 0]) ** 0.5,
            )
            for block, prior, effective in zip(
                blocks, self.priors, effective_terms(self.gram, self.priors), strict=True
            )
        ]
