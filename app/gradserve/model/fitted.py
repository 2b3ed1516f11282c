"""A fitted model as one value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gradserve.features.encoding import Encoding
from gradserve.model.distributions import Distributions
from gradserve.regression.design import Design, Floats
from gradserve.regression.inference import Covariance, Uncertainty
from gradserve.regression.intervals import Calibration
from gradserve.regression.objective import Objective
from gradserve.schemas.base import Note


@dataclass(frozen=True)
class Sample:
    """Some of the training rows, on the scale that the model was fitted on."""

    actual: Floats
    fitted: Floats
    first: Floats  # the first term that is made of numbers alone


@dataclass(frozen=True)
class Statistics:
    """What intervals, explanations, tests and plots need. It holds terms² numbers."""

    objective: Objective
    weight: float
    covariance: Covariance
    calibration: Calibration | None  # for intervals, where normal errors of one variance fail
    sample: Sample


@dataclass(frozen=True)
class FittedModel:
    encoding: Encoding  # which also says what inputs it accepts
    intercept: float
    slopes: Floats  # 0 for a term that others determine
    caveats: list[Note]  # these go with every prediction
    smearing: float = 1  # for a logged target, the mean outcome over the median
    statistics: Statistics | None = None  # plain predictions do without
    distributions: Distributions | None = None  # release 0.1.0 recorded none

    def linear(self, design: Design) -> Floats:
        return design @ self.slopes + self.intercept

    @property
    def objective(self) -> Objective:
        assert self.statistics
        return self.statistics.objective

    @cached_property
    def uncertainty(self) -> Uncertainty | None:
        if not (own := self.statistics) or not own.covariance.freedom:
            return None
        return Uncertainty(own.objective, len(self.slopes), own.weight, own.covariance)

    @property
    def calibration(self) -> Calibration | None:
        return self.statistics.calibration if self.statistics else None

    @property
    def has_intervals(self) -> bool:
        return bool(self.uncertainty or self.calibration)

    @property
    def no_inference(self) -> list[Note]:
        if not self.statistics or self.uncertainty:
            return []
        intervals = "intervals for a mean" if self.calibration else "intervals"
        why = self.statistics.covariance.why
        message = f"There are no standard errors, tests or {intervals}, because {why}."
        return [Note(code="no_inference", message=message)]

    def trimmed(self, keep: set[str]) -> "FittedModel":
        """Without the columns that no fitted term uses, so that no prediction asks for them."""
        assert self.statistics
        encoding, objective = self.encoding, self.objective
        used = keep.union(*(encoding.term_columns[term] for term in objective.terms))
        if not (idle := encoding.types.keys() - used):
            return self
        remains = np.array([idle.isdisjoint(columns) for columns in encoding.term_columns], bool)
        objective = replace(objective, terms=(np.cumsum(remains) - 1)[objective.terms])
        statistics = replace(self.statistics, objective=objective)
        slopes = self.slopes[remains]
        return replace(self, encoding=encoding.without(idle), slopes=slopes, statistics=statistics)
