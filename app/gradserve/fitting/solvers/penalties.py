"""The penalty that options ask for, whichever solver searches for its strength."""

from collections.abc import Callable

from gradserve.regression.optima.folds import Trial
from gradserve.schemas.models import FittedPenalty
from gradserve.schemas.training import TrainOptions


def penalty_of(
    options: TrainOptions, tune: Callable[[float], tuple[FittedPenalty, Trial]]
) -> tuple[FittedPenalty | None, Trial | None]:
    """With the folds' trial of choosing it, if `tune` chose. That is given the L1 ratio."""
    if options.penalty is None or not options.penalised:
        return None, None
    strength, ratio = options.penalty.strength, options.penalty.l1_ratio
    if strength == "auto":
        return tune(ratio)
    return FittedPenalty(strength=strength, l1_ratio=ratio), None
