"""What a solver hands over, whatever its loss."""

from dataclasses import dataclass, field

from gradserve.regression.design import Coefficients
from gradserve.regression.history import Trajectory
from gradserve.regression.objective import Objective
from gradserve.schemas.base import Failure, Note
from gradserve.schemas.models import FittedPenalty, Metrics, Training


@dataclass(frozen=True)
class Estimate:
    coefficients: Coefficients  # of every term, fitted or not
    objective: Objective  # of squared error, which also describes the fitted terms themselves
    training: Training
    trajectory: Trajectory
    notes: list[Note]
    metrics: Metrics | None = None  # None only with an error
    penalty: FittedPenalty | None = None
    folds: dict[int, Coefficients] = field(default_factory=dict)  # by the cell that each never saw
    error: Failure | None = None
