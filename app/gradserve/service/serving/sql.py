"""A model as one SQL expression. A row that the service would refuse comes out as NULL."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.features.encoding import Block, Category, Encoding, Quantity
from gradserve.regression.design import Floats
from gradserve.service.registry.cache import Fitted
from gradserve.service.serving.dialects import SqlDialect

# Each + is a level of an expression's depth, and SQLite allows 1,000. Brackets start afresh.
RUN = 100
# Beyond these, e to the power is no float, and Postgres would fail the whole query.
LOWEST_LOG, HIGHEST_LOG = -745, 709.78
_TRUTHS: tuple[str, ...] = ("true", "false")  # levels that match in any case


def sql_of(fitted: Fitted, dialect: SqlDialect) -> str:
    encoding = fitted.encoding
    _check_names(list(encoding.types), dialect)
    intercept = f"CAST({fitted.intercept!r} AS double precision)"
    total = _sum([intercept, *_Writer(encoding, dialect).summands(fitted.slopes)])
    if encoding.target.log:
        below = _null_beyond(total, dialect.least, HIGHEST_LOG)
        return f"EXP({_null_beyond(below, dialect.greatest, LOWEST_LOG)})\n"
    return total + "\n"


@dataclass(frozen=True)
class _Writer:
    encoding: Encoding
    dialect: SqlDialect

    def summands(self, slopes: Floats) -> Iterator[str]:
        """One for each block."""
        encoding, start = self.encoding, 0
        for block in encoding.blocks:
            yield self._block(block, slopes[start : (start := start + encoding.width(block))])
        # A category with one level has no term, but must still refuse any other level.
        used = {index for block in encoding.blocks for index in block.variables}
        for index, variable in enumerate(encoding.variables):
            if index not in used and isinstance(variable, Category):
                yield self._lookup([variable], np.zeros(len(variable.levels)))

    def _block(self, block: Block, slopes: Floats) -> str:
        factors, skipped = self.encoding.factors(block), block.first_level
        categories = [factor for factor in factors if isinstance(factor, Category)]
        table = slopes.reshape([len(category.levels) - skipped for category in categories])
        if categories:  # a reference level adds nothing
            table = np.pad(table, (skipped, 0))
        # With the most levels innermost, the fewest CASEs are written.
        order = np.argsort(table.shape).tolist()
        slope = self._lookup([categories[axis] for axis in order], table.transpose(order))
        values = [self._quantity(factor) for factor in factors if isinstance(factor, Quantity)]
        if block.power > 1:
            values = [f"POWER({value}, {block.power})" for value in values]
        return " * ".join([slope, *values])

    def _quantity(self, quantity: Quantity) -> str:
        value = self.dialect.value[self.encoding.types[quantity.column]]
        filled = repr(quantity.mean) if self.encoding.fills_blanks else "NULL"
        number = self._unless_blank(quantity, value.format(self._name(quantity)), filled)
        return f"LN({_null_beyond(number, self.dialect.greatest, 0)})" if quantity.log else number

    def _lookup(self, categories: list[Category], table: Floats) -> str:
        """The entry of `table`, which has an axis for each category, at the row's levels."""
        if not categories:
            return repr(float(table))
        category, *inner = categories

        def entry(part: Floats) -> str:
            # An inner category's unseen level is refused by that category's own summand.
            return self._lookup(inner, part) if part.any() else "0"

        entries = dict(zip(category.levels, map(entry, table), strict=True))
        average = np.tensordot(category.shares, table, 1)
        blank = entries.pop(None, entry(average) if self.encoding.fills_blanks else "NULL")
        labelled = self.encoding.types[category.column] == "category"
        spell = self.dialect.text if labelled else str
        cases = "".join(f"\n    WHEN {spell(str(level))} THEN {e}" for level, e in entries.items())
        return self._unless_blank(category, f"CASE {self._level(category)}{cases} END", blank)

    def _level(self, category: Category) -> str:
        kind = category.part or self.encoding.types[category.column]
        level = self.dialect.value[kind].format(self._name(category))
        truths = {word: word for word in _TRUTHS if word in category.levels}
        if not truths:
            return level
        if set(category.levels) <= {*_TRUTHS, None}:
            truths |= self.dialect.truths
        cases = " ".join(f"WHEN '{spelt}' THEN '{word}'" for spelt, word in truths.items())
        return f"CASE LOWER({level}) {cases} ELSE {level} END"

    def _unless_blank(self, variable: Quantity | Category, value: str, instead: str) -> str:
        blank = self.dialect.blank[self.encoding.types[variable.column]]
        return f"CASE WHEN {blank.format(self._name(variable))} THEN {instead} ELSE {value} END"

    def _name(self, variable: Quantity | Category) -> str:
        return self.dialect.name(variable.column)


def _sum(summands: list[str]) -> str:
    if len(summands) > RUN:
        return _sum([_sum(summands[start : start + RUN]) for start in range(0, len(summands), RUN)])
    return "(" + "\n  + ".join(summands) + ")"


def _null_beyond(value: str, clamp: str, limit: float) -> str:
    """Writes `value` only once. A clamp in Postgres makes the limit of NULL, which is undone."""
    return f"NULLIF({clamp}({value}, {limit}), {limit})"


def _check_names(names: list[str], dialect: SqlDialect) -> None:
    first: dict[bytes, str] = {}
    for name in names:
        if "\0" in name:
            detail = f"SQL cannot name the column {quoted(name)}, which holds a NUL. Rename it."
            raise Invalid("unexportable_name", detail)
        if (other := first.setdefault(dialect.identity(name.encode()), name)) != name:
            detail = f"This database takes {quoted(other, name)} for one column. Rename either."
            raise Invalid("unexportable_name", detail)
