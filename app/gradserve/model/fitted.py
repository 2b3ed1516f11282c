"""A fitted model as one value."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gradserve.features.encoding import Block, Encoding
from gradserve.model.distributions import Distributions
from gradserve.regression.design import Coefficients, Design, Floats
from gradserve.regression.judging.inference import Covariance, Uncertainty
from gradserve.regression.judging.intervals import Calibration
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.base import Note


@dataclass(frozen=True)
class Sample:
    """Some of the training rows, on the scale that the model was fitted on."""

    actual: Floats
    fitted: Floats
    first: Floats  # the first term that is made of numbers alone
    held_out: Floats | None = None  # for labels, the chances from folds that did not see the rows


@dataclass(frozen=True)
class Statistics:
    """What intervals, explanations, tests and plots need. It holds terms² numbers."""

    objective: Objective
    weight: float
    covariance: Covariance
    calibration: Calibration | None  # for intervals, where normal errors of one variance fail
    sample: Sample
    # For a loss that is not squared error, a quadratic and its factor that fit it near its end.
    local: tuple[Objective, float] | None = None
    # By the name of each pooled category, how far a new level's effect may be from the average.
    std_devs: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class FittedModel:
    encoding: Encoding  # which also says what inputs it accepts
    intercept: Any  # as in `Coefficients`
    slopes: Floats  # 0 for a term that others determine
    caveats: list[Note]  # these go with every prediction
    smearing: float = 1  # for a logged target, the mean outcome over the median
    statistics: Statistics | None = None  # plain predictions do without
    distributions: Distributions | None = None  # release 0.1.0 recorded none
    effects: Floats | None = None  # as in `Coefficients`

    def linear(self, design: Design) -> Floats:
        return Coefficients(self.intercept, self.slopes, self.effects).linear(design)

    def spelt_out(self) -> "FittedModel":
        """The same formula, with a term for every level of its large pools."""
        if self.effects is None:
            return self
        blocks = [Block(variables=[index], first_level=0) for index in self.encoding.pools]
        encoding = self.encoding.changed(blocks=[*self.encoding.blocks, *blocks], pools=[])
        return FittedModel(
            encoding, self.intercept, np.append(self.slopes, self.effects), self.caveats
        )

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
        """For a new observation, which for a label means nothing."""
        return bool(self.uncertainty or self.calibration) and not self.encoding.outcome.classes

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
        used |= {category.column for category in encoding.pooled}
        if not (idle := encoding.types.keys() - used):
            return self
        remains = np.array([idle.isdisjoint(columns) for columns in encoding.term_columns], bool)
        places, own = np.cumsum(remains) - 1, self.statistics
        statistics = replace(
            own,
            objective=replace(objective, terms=places[objective.terms]),
            covariance=replace(
                own.covariance, withheld=places[list(own.covariance.withheld)].tolist()
            ),
            local=own.local
            and (replace(own.local[0], terms=places[objective.terms]), own.local[1]),
        )
        slopes = self.slopes[remains]
        return replace(self, encoding=encoding.without(idle), slopes=slopes, statistics=statistics)
