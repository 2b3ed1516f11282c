"""How a model's columns become its terms. This is stored with the model, as JSON."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product, starmap
from typing import Literal, cast

import numpy as np

from gradserve.features.outcome import Outcome
from gradserve.features.terms import Category, Quantity, Variable
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType
from gradserve.tables import NO_CONVENTIONS, Conventions


class Block(Schema):
    """The terms that are a product of variables: one for each combination of their bases."""

    variables: list[int]
    power: int = 1
    first_level: int = 1  # 0 where the reference level, or the first spline, has a term too

    def skipped(self, variable: Variable) -> int:
        """How many of a variable's basis have no term here."""
        return self.first_level * variable.sparse


class Encoding(Schema):
    format: Literal[2] = 2
    target: Quantity
    outcome: Outcome = Outcome()
    offset: str | None = None  # the feature whose quantity is added as it is, with no term
    types: dict[str, ColumnType]  # each feature, and how it is read
    variables: list[Variable]
    blocks: list[Block]
    fills_blanks: bool
    pools: list[int] = []  # pooled variables with too many levels to have terms
    non_negative: bool = False  # whether predictions stop at zero
    # Wider unnamed matrices that it also reads: the `X` of training, or an earlier version's.
    matrices: list[list[str]] = []
    conventions: Conventions = NO_CONVENTIONS  # of the training table

    def factors(self, block: Block) -> list[Variable]:
        return [self.variables[index] for index in block.variables]

    def columns(self, block: Block) -> list[str]:
        return [factor.column for factor in self.factors(block)]

    def name(self, block: Block) -> str:
        """As options would name it."""
        return ":".join(f.name if f.part else f.column for f in self.factors(block))

    def shrinks(self, block: Block) -> bool:
        return any(factor.shrunk for factor in self.factors(block))

    def bases(self, block: Block) -> list[list[str]]:
        return [f.basis(block.power)[block.skipped(f) :] for f in self.factors(block)]

    @cached_property
    def shapes(self) -> list[list[int]]:
        """For each block, how much of each factor's basis it has."""
        return [list(map(len, self.bases(block))) for block in self.blocks]

    @cached_property
    def widths(self) -> list[int]:
        return list(map(math.prod, self.shapes))

    @cached_property
    def terms(self) -> list[str]:
        return [":".join(parts) for block in self.blocks for parts in product(*self.bases(block))]

    @cached_property
    def term_columns(self) -> list[list[str]]:
        """For each term, the columns that it is made from."""
        each = zip(map(self.columns, self.blocks), self.widths, strict=True)
        return [columns for columns, width in each for _ in range(width)]

    @cached_property
    def shrunk(self) -> list[int]:
        """The terms that are penalised."""
        shrinks = np.array([self.shrinks(block) for block in self.blocks], dtype=bool)
        return np.flatnonzero(shrinks.repeat(np.array(self.widths, int))).tolist()

    @property
    def pooled(self) -> list[Category]:
        """The variables of `pools`."""
        return [cast(Category, self.variables[index]) for index in self.pools]

    @cached_property
    def pool_spans(self) -> list[slice]:
        """Where each pool's levels lie among a model's effects."""
        ends = accumulate((len(category.levels) for category in self.pooled), initial=0)
        return list(starmap(slice, pairwise(ends)))

    @cached_property
    def layout(self) -> "Layout":
        return Layout.of(self)

    def changed(self, **fields: object) -> "Encoding":
        """Unlike `model_copy`, this leaves the cached properties behind."""
        return Encoding(**{name: getattr(self, name) for name in Encoding.model_fields} | fields)

    def without(self, columns: set[str]) -> "Encoding":
        kept = [i for i, variable in enumerate(self.variables) if variable.column not in columns]
        place = {old: new for new, old in enumerate(kept)}
        return self.changed(
            types={name: kind for name, kind in self.types.items() if name not in columns},
            variables=[self.variables[index] for index in kept],
            pools=[place[index] for index in self.pools],
            blocks=[
                block.model_copy(update={"variables": [place[index] for index in block.variables]})
                for block in self.blocks
                if columns.isdisjoint(self.columns(block))
            ],
        )


@dataclass(frozen=True)
class Layout:
    """An encoding arranged for arrays, worked out once so that a single row is quick."""

    quantities: list[Quantity]
    categories: list[Category]
    columns: list[str]  # of the quantities
    slots: list[int]  # each variable's place among the quantities, or among the categories
    means: Floats
    lows: Floats
    highs: Floats
    logged: list[int]
    firsts: Indices | slice  # the slot of each dense term's first factor
    derived: dict[int, int]  # the dense terms that are more than that, and their blocks' numbers
    sparse: list[int]  # the other blocks' numbers
    offset: int | None  # its slot
    order: Indices

    @classmethod
    def of(cls, encoding: Encoding) -> "Layout":
        by_coding: tuple[list[Variable], list[Variable]] = [], []
        slot_of: dict[tuple[str, str | None], int] = {}  # curves of one column share its cells
        for variable in encoding.variables:
            if (origin := (variable.column, variable.part)) not in slot_of:
                slot_of[origin] = len(by_coding[variable.coded])
                by_coding[variable.coded].append(variable)
        slots = [slot_of[variable.column, variable.part] for variable in encoding.variables]
        quantities, categories = cast(tuple[list[Quantity], list[Category]], by_coding)
        is_dense = [not any(f.sparse for f in encoding.factors(b)) for b in encoding.blocks]
        dense = [number for number, flag in enumerate(is_dense) if flag]
        blocks = [encoding.blocks[number] for number in dense]
        firsts = [slots[block.variables[0]] for block in blocks]
        derived = {
            place: dense[place]
            for place, block in enumerate(blocks)
            if len(block.variables) * block.power > 1
        }
        in_place = not derived and firsts == list(range(len(dense)))  # then nothing is copied
        return cls(
            quantities,
            categories,
            [quantity.column for quantity in quantities],
            slots,
            means=np.array([quantity.mean for quantity in quantities]),
            lows=np.array([quantity.low for quantity in quantities]),
            highs=np.array([quantity.high for quantity in quantities]),
            logged=[slot for slot, quantity in enumerate(quantities) if quantity.log],
            firsts=slice(len(dense)) if in_place else np.array(firsts, dtype=np.intp),
            derived=derived,
            sparse=[number for number, flag in enumerate(is_dense) if not flag],
            offset=next((n for n, q in enumerate(quantities) if q.column == encoding.offset), None),
            order=np.argsort(np.repeat(is_dense, np.array(encoding.widths, int)), kind="stable"),
        )
