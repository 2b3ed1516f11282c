"""Putting a fit's outcome into words."""

import math

from gradserve import limits
from gradserve.errors import quoted
from gradserve.features.encoding import Encoding
from gradserve.fitting.splits import Split
from gradserve.model.findings import below_zero
from gradserve.regression.descent import CONVERGED, Solution
from gradserve.regression.design import Floats
from gradserve.regression.plan import Plan, iterations_to_shrink, safe_rate
from gradserve.schemas.base import Failure, Note
from gradserve.schemas.models import Metrics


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


def dependence_notes(
    encoding: Encoding, causes: dict[int, list[int]], spare_rows: bool
) -> list[Note]:
    names = [*encoding.terms, encoding.target.name]
    columns = [*encoding.term_columns, [encoding.target.column]]
    notes = []
    for term, earlier in causes.items():
        name, others = quoted(names[term]), quoted(*(names[other] for other in earlier))
        if term < len(encoding.terms) and earlier:
            code, message = (
                "dependent",
                f"{name} is left out: but for rounding, it follows from {others}.",
            )
        elif term < len(encoding.terms):
            code, message = "constant", f"{name} is left out: it is constant."
        elif not earlier:
            code, message = "constant_target", f"The target {name} is constant."
        elif spare_rows:  # with none, every fit is exact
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


def score_notes(metrics: Metrics, split: Split, has_terms: bool) -> list[Note]:
    held_out, baseline, own = metrics.cv_rmse, metrics.baseline_rmse, metrics.rmse
    if held_out is None:
        what = {"rows": "rows", "time": "rows or times", "group": "rows or groups"}[split.by]
        message = f"There are too few {what} for {split.folds} folds, so there is no validation."
        return [Note(code="too_few_rows", message=message)]
    if not baseline or own is None or not has_terms:
        return []
    notes = []
    if held_out >= 0.99 * baseline:
        message = (
            f"On rows that it has not seen, the model's error ({held_out:.4g}) is no better than "
            f"that of always predicting the mean ({baseline:.4g})."
        )
        notes.append(Note(code="no_better_than_mean", message=message))
    if held_out > 1.25 * own and held_out**2 - own**2 > 0.02 * baseline**2:
        unseen = {"rows": "rows that it has not seen", "time": "later rows", "group": "new groups"}
        message = (
            f"The model overfits: its error is {own:.4g} on its own rows but {held_out:.4g} on "
            f"{unseen[split.by]}. Try a penalty, fewer features or more rows."
        )
        notes.append(Note(code="overfit", message=message))
    return notes


def no_inference(penalised: bool, converged: bool, freedom: int) -> str | None:
    """Why a fit can have no standard errors, if so."""
    if penalised:
        return "a penalty biases the coefficients on purpose"
    if not converged:
        return "descent did not converge"
    if freedom <= 0:
        return "there are no degrees of freedom left: as many coefficients as rows"
    return None


def scored_at_optimum() -> Note:
    message = "cv_rmse and cv_r2 describe the optimum, which this descent did not reach."
    return Note(code="cv_at_optimum", message=message)


def target_notes(encoding: Encoding, fitted: Floats) -> list[Note]:
    """`fitted` are the predictions for a sample of the training rows."""
    target = encoding.target
    if target.log:
        message = (
            f"Coefficients and metrics describe {target.name}. Predictions and validation are in "
            "the original units. A prediction is the median; _estimate=mean gives the mean."
        )
        return [Note(code="log_target", message=message, columns=[target.column])]
    if (impossible := below_zero(encoding, fitted)) is None:
        return []
    message = (
        f"{quoted(target.column)} is never negative, but the model predicts as little as "
        f"{fitted.min():.4g}, and below zero for {impossible.mean():.1%} of its own rows."
    )
    return [Note(code="below_zero", message=message, columns=[target.column])]
