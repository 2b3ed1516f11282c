"""What a solver hands over, whatever its loss."""

from dataclasses import dataclass, field

from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.solvers.landscape import Frame
from gradserve.regression.descent.history import Trajectory
from gradserve.regression.descent.newton import Sums
from gradserve.regression.design import Coefficients, Floats
from gradserve.regression.families import Family
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.base import Failure, Note
from gradserve.schemas.models import FittedPenalty, Metrics, Shrunk, Training


@dataclass(frozen=True)
class Optimum:
    """Of a loss that is not squared error."""

    table: Summarised  # as the solver saw it
    frame: Frame
    family: Family  # with the scale or the width that it ended with
    position: Floats
    sums: Sums
    prior: Floats
    separating: list[int]  # places among the fitted terms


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
    optimum: Optimum | None = None
    shrunk: list[Shrunk] = field(default_factory=list)
    root: Floats | None = None  # of the covariance, where large pools decide it
    error: Failure | None = None
