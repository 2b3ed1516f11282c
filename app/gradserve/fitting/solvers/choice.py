"""Which solver a summary goes to."""

import numpy as np

from gradserve.fitting.passes.baselines import Baselines
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Progress
from gradserve.fitting.shrinking.pools import with_pools
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.fitting.solvers.least_squares import least_squares
from gradserve.fitting.solvers.reweighted import reweighted
from gradserve.fitting.spec import Spec
from gradserve.regression.design import Coefficients
from gradserve.regression.optima.objective import Objective


def solve(
    table: Summarised,
    objective: Objective,
    baselines: Baselines | None,
    spec: Spec,
    progress: Progress,
) -> Estimate:
    encoding = table.reader.encoding
    if encoding.outcome.name == "gaussian":
        baselines = None

    def usual(rows: Summarised, cost: Objective) -> Estimate:
        if baselines:
            return reweighted(rows, cost, baselines, spec, progress)
        return least_squares(rows, cost, spec, progress)

    if not encoding.pools:
        return usual(table, objective)
    null = baselines.fitted_to() if baselines else Coefficients(0, np.zeros(len(encoding.terms)))
    return with_pools(table, objective, null, usual, progress.stage(0.6, 0.6))
