"""What a model predicts: its family, and for labels their classes."""

from functools import cached_property

from gradserve.regression import families
from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.training import FamilyName


class Outcome(Schema):
    name: FamilyName = "gaussian"
    parameter: float | None = None  # the Tweedie power, or the quantile
    classes: list[str] = []  # of two, the second is the positive one
    type: ColumnType = "number"  # how the target's column is read

    @cached_property
    def family(self) -> families.Family:
        parameter = self.parameter or 0
        return {
            "gaussian": families.Family(),
            "binomial": families.Binomial(),
            "multinomial": families.Multinomial(),
            "poisson": families.Tweedie(1),
            "gamma": families.Tweedie(2),
            "tweedie": families.Tweedie(parameter),
            "huber": families.Huber(),
            "quantile": families.Quantile(parameter),
        }[self.name]
