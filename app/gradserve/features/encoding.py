"""How a model's columns become its terms. This is stored with the model, as JSON."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from gradserve.regression.design import Floats, Indices
from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.training import DatePart

BLANK_LEVEL = "(blank)"


class Quantity(Schema):
    """A number, or a date in days since 1970. A blank becomes `mean`, before any log."""

    column: str
    mean: float
    low: float
    high: float
    log: bool = False

    @property
    def name(self) -> str:
        return f"log({self.column})" if self.log else self.column


class Category(Schema):
    """A column's labels, or one part of its dates. The level None stands for blanks."""

    column: str
    part: DatePart | None = None
    levels: list[str | None]
    shares: list[float]  # of the training rows, which define the average level

    @property
    def name(self) -> str:
        return f"{self.part}({self.column})" if self.part else self.column


class Block(Schema):
    """The terms that are the product of some variables: one for each combination of levels."""

    variables: list[int]
    power: int = 1
    first_level: int = 1  # 0 where the reference level has a term too


class Encoding(Schema):
    format: Literal[1] = 1
    target: Quantity
    types: dict[str, ColumnType]  # each feature, and how it is read
    variables: list[Quantity | Category]
    blocks: list[Block]
    fills_blanks: bool
    array_width: int | None = None  # of the unnamed `X` that it was trained on

    def factors(self, block: Block) -> list[Quantity | Category]:
        return [self.variables[index] for index in block.variables]

    def width(self, block: Block) -> int:
        levels = [len(f.levels) for f in self.factors(block) if isinstance(f, Category)]
        return math.prod(count - block.first_level for count in levels)

    def columns(self, block: Block) -> list[str]:
        return [factor.column for factor in self.factors(block)]

    def names(self, block: Block) -> list[str]:
        def spellings(factor: Quantity | Category) -> list[str]:
            if isinstance(factor, Quantity):
                return [factor.name + (f"^{block.power}" if block.power > 1 else "")]
            levels = factor.levels[block.first_level :]
            return [f"{factor.name}={BLANK_LEVEL if level is None else level}" for level in levels]

        return [":".join(parts) for parts in product(*map(spellings, self.factors(block)))]

    @cached_property
    def terms(self) -> list[str]:
        return [name for block in self.blocks for name in self.names(block)]

    @cached_property
    def term_columns(self) -> list[list[str]]:
        """For each term, the columns that it is made from."""
        return [self.columns(block) for block in self.blocks for _ in range(self.width(block))]

    @cached_property
    def layout(self) -> "Layout":
        return Layout.of(self)

    def without(self, columns: set[str]) -> "Encoding":
        kept = [i for i, variable in enumerate(self.variables) if variable.column not in columns]
        place = {old: new for new, old in enumerate(kept)}
        return Encoding(
            target=self.target,
            types={name: kind for name, kind in self.types.items() if name not in columns},
            variables=[self.variables[index] for index in kept],
            blocks=[
                block.model_copy(update={"variables": [place[index] for index in block.variables]})
                for block in self.blocks
                if columns.isdisjoint(self.columns(block))
            ],
            fills_blanks=self.fills_blanks,
            array_width=self.array_width,
        )


@dataclass(frozen=True)
class Layout:
    """An encoding arranged for arrays, worked out once so that a single row is quick."""

    quantities: list[Quantity]
    categories: list[Category]
    slots: list[int]  # each variable's place among the quantities, or among the categories
    means: Floats
    lows: Floats
    highs: Floats
    logged: list[int]
    codes: list[dict[str | None, int]]
    dense: list[Block]
    sparse: list[Block]
    plain: bool  # the dense terms are the quantities themselves
    order: Indices

    @classmethod
    def of(cls, encoding: Encoding) -> "Layout":
        quantities: list[Quantity] = []
        categories: list[Category] = []
        slots = []
        for variable in encoding.variables:
            if isinstance(variable, Quantity):
                slots.append(len(quantities))
                quantities.append(variable)
            else:
                slots.append(len(categories))
                categories.append(variable)
        blocks = encoding.blocks
        is_dense = [all(isinstance(f, Quantity) for f in encoding.factors(b)) for b in blocks]
        dense = [block for block, flag in zip(blocks, is_dense, strict=True) if flag]
        widths = np.array([encoding.width(block) for block in blocks], dtype=np.intp)
        return cls(
            quantities,
            categories,
            slots,
            means=np.array([quantity.mean for quantity in quantities]),
            lows=np.array([quantity.low for quantity in quantities]),
            highs=np.array([quantity.high for quantity in quantities]),
            logged=[slot for slot, quantity in enumerate(quantities) if quantity.log],
            codes=[_codes(category.levels) for category in categories],
            dense=dense,
            sparse=[block for block, flag in zip(blocks, is_dense, strict=True) if not flag],
            plain=len(dense) == len(quantities),
            order=np.argsort(np.repeat(is_dense, widths), kind="stable"),
        )


def _codes(levels: list[str | None]) -> dict[str | None, int]:
    codes = {level: code for code, level in enumerate(levels)}
    # Training reads TRUE and True as true; so must a prediction, where one cell shows no pattern.
    spellings: dict[str | None, int] = {
        spelling: codes[word]
        for word in ("true", "false")
        if word in codes
        for spelling in (word.title(), word.upper())
    }
    return {**spellings, **codes}
