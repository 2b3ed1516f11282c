"""How well a fit describes its own rows. Definitions follow R's `lm`."""

import math

from gradserve.regression.descent.loop import Solution
from gradserve.regression.optima.objective import Objective
from gradserve.regression.sums.summary import Summary
from gradserve.schemas.models import Metrics


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def fit_metrics(summary: Summary, objective: Objective, solution: Solution) -> Metrics:
    rows = summary.rows
    mse = solution.mse or objective.mean_squared_error(solution.intercept, solution.slopes)
    sse = mse * summary.weight
    # A penalty leaves no whole number of parameters to count.
    count = math.nan if objective.penalty.strength else objective.parameters
    freedom = rows - count if rows > count else math.nan
    variance = objective.spreads[-1] ** 2
    unexplained = mse / variance if variance else math.nan
    # An error at the level of rounding is an exact fit, whose likelihood has no bound.
    exact = math.sqrt(mse) <= summary.noise[-1] / 10
    log_variance = math.nan if exact else math.log(2 * math.pi * sse / rows)
    log_likelihood = (summary.log_weight - rows * (log_variance + 1)) / 2
    return Metrics(
        rows=rows,
        cost=finite(mse / 2),
        sse=finite(sse),
        mse=finite(mse),
        rmse=finite(math.sqrt(mse)),
        r2=finite(1 - unexplained),
        adjusted_r2=finite(1 - unexplained * (rows - objective.intercept) / freedom),
        sigma2=finite(sse / rows),
        residual_std_error=finite(math.sqrt(sse / freedom)),
        log_likelihood=finite(log_likelihood),
        aic=finite(2 * (count + 1) - 2 * log_likelihood),  # the variance is a parameter too
        bic=finite(math.log(rows) * (count + 1) - 2 * log_likelihood),
    )
