"""Putting a fit's outcome into words."""

import math

import numpy as np

from gradserve import limits
from gradserve.errors import figure, quoted
from gradserve.features.encoding import Encoding
from gradserve.fitting.solvers.estimate import Estimate
from gradserve.fitting.splits import Bins, Split
from gradserve.model.findings import below_zero
from gradserve.regression.descent.loop import CONVERGED, Solution
from gradserve.regression.descent.plan import Plan, iterations_to_shrink, safe_rate
from gradserve.regression.design import Coefficients, Observations
from gradserve.schemas.base import Failure, Note
from gradserve.schemas.models import Metrics, Training


def diverged(plan: Plan) -> Failure:
    detail = (
        f"A learning rate of {plan.learning_rate:g} makes the cost grow. With this optimizer and "
        f"scaling the largest stable rate is {plan.max_learning_rate:.6g}. "
        "Use a smaller one, or 'auto'."
    )
    return Failure(code="diverged", detail=detail)


def not_converged(plan: Plan, solution: Solution) -> Note:
    coordinates, shrink = plan.coordinates, solution.distance / CONVERGED
    ways = []
    more = iterations_to_shrink(coordinates, plan.learning_rate, plan.momentum, shrink)
    if solution.stop_reason == "small_step" and plan.tolerance:
        ways.append("a smaller tolerance")
    elif (
        solution.stop_reason == "max_iterations" and solution.iterations + more < limits.ITERATIONS
    ):
        ways.append(f"max_iterations of {solution.iterations + math.ceil(1.1 * more) + 1:,}")
    rate = safe_rate(coordinates, plan.momentum)
    quicker = iterations_to_shrink(coordinates, rate, plan.momentum, shrink)
    if quicker < min(more / 2, limits.ITERATIONS):
        ways.append(f"a learning rate of {rate:.3g}")
    ways.append("leaving learning_rate, scaling and max_iterations to their defaults")
    message = (
        f"Descent stopped after {solution.iterations:,} iterations at a distance of "
        f"{solution.distance:.3g} from the optimum, where {CONVERGED:g} counts as converged. "
        f"Try {', or '.join(ways)}."
    )
    return Note(code="not_converged", message=message)


def diverged_over_rows(training: Training) -> Failure:
    detail = (
        f"A learning rate of {training.learning_rate:g} makes the cost grow. With this optimizer "
        f"and scaling, rates above about {training.max_learning_rate:.3g} are unstable. "
        "Use a smaller one, or 'auto'."
    )
    return Failure(code="diverged", detail=detail)


def stopped_short(training: Training) -> Note:
    message = (
        f"Descent stopped after {training.iterations:,} iterations at a distance of "
        f"{training.distance_to_optimum or math.inf:.3g} from the optimum, where {CONVERGED:g} "
        "counts as converged."
    )
    if training.excess_cost is not None:
        message += f" Its cost is {100 * training.excess_cost:.2g}% above the least."
    if training.batch_size:
        message += " A stochastic descent ends near the optimum, not on it."
    message += " With optimizer, learning_rate and max_iterations at their defaults, it goes there."
    return Note(code="not_converged", message=message)


def separation(encoding: Encoding, terms: list[int]) -> Note:
    message = (
        f"The outcomes are separated by {quoted(*(encoding.terms[term] for term in terms))}: some "
        "rows are predicted without fail, so the best coefficients would be infinite. A weak "
        "penalty keeps them finite, and they have no standard errors or p-values."
    )
    return Note(code="separation", message=message, columns=_columns_of(encoding, terms))


def confounded(encoding: Encoding, terms: list[int], split: Split) -> Note:
    assert split.groups
    columns = _columns_of(encoding, terms)
    message = (
        f"The effect of {quoted(*columns)} cannot be told from any other difference between the "
        f"{len(split.groups)} values of {quoted(*split.groups.columns)}, so it has no standard "
        "error or p-value. To compare just these groups, set standard_errors to classical."
    )
    return Note(code="confounded", message=message, columns=columns)


def _columns_of(encoding: Encoding, terms: list[int]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in encoding.term_columns[term]))


def dependence_notes(
    encoding: Encoding, causes: dict[int, list[int]], spare_rows: bool
) -> list[Note]:
    names = [*encoding.terms, encoding.target.name]
    columns = [*encoding.term_columns, [encoding.target.column]]
    notes = []
    for term, earlier in causes.items():
        name, others = quoted(names[term]), quoted(*(names[other] for other in earlier))
        if term < len(encoding.terms) and earlier:
            code = "dependent"
            message = f"{name} is left out: but for rounding, it follows from {others}."
        elif term < len(encoding.terms):
            code, message = "constant", f"{name} is left out: it is constant."
        elif not earlier:
            code, message = "constant_target", f"The target {name} is constant."
        elif spare_rows and not encoding.outcome.classes:  # with none, every fit is exact
            code = "exact_fit"
            message = (
                f"The target {name} is an exact combination (a weighted sum) of {others}. If it "
                "was computed from them, the model has learnt nothing new."
            )
        else:
            continue
        involved = dict.fromkeys(c for index in (term, *earlier) for c in columns[index])
        notes.append(Note(code=code, message=message, columns=list(involved)))
    return notes


def score_notes(metrics: Metrics, split: Split, has_terms: bool, pools: bool) -> list[Note]:
    errors = metrics.errors()
    name, own, held_out, baseline, _ = errors
    if metrics.cv_rmse is None:
        what = {"rows": "rows", "time": "rows or times", "group": "rows or groups"}[split.by]
        message = f"There are too few {what} for {split.folds} folds, so there is no validation."
        return [Note(code="too_few_rows", message=message)]
    notes = [_few_groups(split.few_groups)] if split.few_groups else []
    if not baseline or not has_terms:
        return notes
    if errors.against_baseline >= 0.99:
        message = (
            f"On rows that it has not seen, the model's {name} ({figure(held_out)}) is no "
            f"better than that of always predicting the mean ({figure(baseline)})."
        )
        notes.append(Note(code="no_better_than_mean", message=message))
    squares = [max(error, 0) ** (2 * errors.power) for error in (own, held_out, baseline)]
    if pools and split.by == "rows":  # levels of few rows leave a gap, however well they are shrunk
        return notes
    if squares[1] > 1.25**2 * squares[0] and squares[1] - squares[0] > 0.02 * squares[2]:
        unseen = {"rows": "rows that it has not seen", "time": "later rows", "group": "new groups"}
        message = (
            f"The model overfits: its {name} is {figure(own)} on its own rows but "
            f"{figure(held_out)} on {unseen[split.by]}. Try a penalty, or fewer features."
        )
        notes.append(Note(code="overfit", message=message))
    return notes


def _few_groups(groups: Bins) -> Note:
    message = (
        f"{quoted(*groups.columns)} has only {len(groups)} values, too few to hold out. The "
        "held-out error and the intervals are for more rows of these groups, not for a new one. "
        "Name it in features to give each its own level."
    )
    return Note(code="few_groups", message=message, columns=groups.columns)


def no_inference(estimate: Estimate, freedom: int) -> str | None:
    """Why a fit can have no standard errors, if so."""
    objective = estimate.objective
    if estimate.penalty:
        return "a penalty biases the coefficients on purpose"
    if not estimate.training.converged:
        return "descent did not converge"
    slopes = estimate.coefficients.slopes[objective.terms]
    if objective.bounds is not None and np.isclose(slopes, objective.bounds, 1e-12, 0).any():
        return "a coefficient rests on its bound"
    if freedom <= 0:
        return "there are no degrees of freedom left: as many coefficients as rows"
    return None


def scored_at_optimum() -> Note:
    message = "cv_rmse and cv_r2 describe the optimum, which this descent did not reach."
    return Note(code="cv_at_optimum", message=message)


def target_notes(encoding: Encoding, sample: Observations, fit: Coefficients) -> list[Note]:
    target = encoding.target
    if target.log:
        message = (
            f"Coefficients and metrics describe {target.name}. Predictions and validation are in "
            "the original units. A prediction is the median; _estimate=mean gives the mean."
        )
        return [Note(code="log_target", message=message, columns=[target.column])]
    fitted = fit.linear(sample.design)
    if (impossible := below_zero(encoding, fitted)) is None:
        return []
    family = "gamma" if target.low > 0 else "tweedie"
    if target.high <= 1 and np.isin(sample.target, (0, 1)).all():
        family = "binomial"
    elif not (sample.target % 1).any() and target.low <= 1:
        family = "poisson"
    message = (
        f"{quoted(target.column)} is never negative, but the model predicts as little as "
        f"{figure(fitted.min())}, and below zero for {impossible.mean():.1%} of its own rows. "
        f"Try family {family}."
    )
    return [Note(code="below_zero", message=message, columns=[target.column])]
