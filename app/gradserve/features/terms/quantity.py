"""A number or a date, which enters a model as it is, logged, or to a power."""

from typing import Any, ClassVar

import numpy as np

from gradserve.features.terms.dialects import Inner, SqlColumn
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.export import Factor, NumberVariable, PowerFactor, Variable
from gradserve.tables import iso


class Quantity(Schema):
    """A date is in days since 1970. A blank becomes `mean`, before any log."""

    coded: ClassVar[bool] = False
    sparse: ClassVar[bool] = False
    part: ClassVar[None] = None

    column: str
    mean: float
    low: float
    high: float
    log: bool = False

    @property
    def name(self) -> str:
        return f"log({self.column})" if self.log else self.column

    @property
    def shrunk(self) -> bool:
        return False

    def roughness(self) -> list[Floats]:
        return []

    def basis(self, power: int) -> list[str]:
        return [f"{self.name}^{power}" if power > 1 else self.name]

    def values(self, numbers: Floats, power: int) -> tuple[Indices, Floats]:
        return np.zeros((1, 1), dtype=np.intp), numbers[:, None] ** power

    def factors(self, place: int, power: int) -> list[Factor]:
        return [PowerFactor(variable=place, power=power)]

    def exported(self) -> Variable:
        return NumberVariable(**self.model_dump())

    def sql(self, cell: SqlColumn, power: int, table: Floats, inner: Inner) -> str:
        value = cell.unless_blank(cell.value(), repr(self.mean))
        if self.log:
            value = f"LN({cell.dialect.null_unless_above(value, 0)})"
        return f"{inner(table[0])} * {f'POWER({value}, {power})' if power > 1 else value}"

    def described(self, kind: ColumnType) -> dict[str, Any]:
        figures = {"typical": self.mean, "min": self.low, "max": self.high}
        return {n: iso(value, "s") if kind == "date" else value for n, value in figures.items()}
