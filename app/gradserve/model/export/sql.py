"""A model as one SQL expression. A row that the service would refuse comes out as NULL."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.features.encoding import Encoding
from gradserve.features.terms import Variable
from gradserve.features.terms.dialects import SqlColumn, SqlDialect
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Floats

# Each + is a level of an expression's depth, and SQLite allows 1,000. Brackets start afresh.
RUN = 100
# Beyond these, e to the power is no float, and Postgres would fail the whole query.
LOWEST_LOG, HIGHEST_LOG = -745, 709.78


def sql_of(model: FittedModel, dialect: SqlDialect) -> str:
    model = model.spelt_out()
    encoding = model.encoding
    _check_names(list(encoding.types), dialect)

    def linear(intercept: float, slopes: Floats) -> str:
        level = f"CAST({float(intercept)!r} AS double precision)"
        return _sum([level, *_summands(encoding, dialect, slopes)])

    if encoding.outcome.name == "multinomial":
        each = zip(encoding.outcome.classes, model.intercept, model.slopes.T, strict=True)
        classes = "\nUNION ALL ".join(
            f"SELECT {place} AS place, {dialect.text(label)} AS label, {linear(*own)} AS score"
            for place, (label, *own) in enumerate(each)
        )
        likeliest = "WHERE score IS NOT NULL ORDER BY score DESC, place LIMIT 1"
        return f"(SELECT label FROM ({classes}) AS classes {likeliest})\n"
    total, link = linear(model.intercept, model.slopes), encoding.outcome.family.link
    if link == "logit":
        within = "CASE WHEN odds > 700 THEN 700 WHEN odds < -700 THEN -700 ELSE odds END"
        return f"(SELECT 1 / (1 + EXP(-{within})) FROM (SELECT {total} AS odds) AS linear)\n"
    if encoding.target.log or link == "log":
        below = dialect.null_unless_below(total, HIGHEST_LOG)
        return f"EXP({dialect.null_unless_above(below, LOWEST_LOG)})\n"
    if encoding.non_negative:
        return dialect.at_least_zero.format(total) + "\n"
    return total + "\n"


def _summands(encoding: Encoding, dialect: SqlDialect, slopes: Floats) -> Iterator[str]:
    """One for each block."""
    cells = {
        name: SqlColumn(
            dialect, name, style, encoding.conventions.missing_values, encoding.fills_blanks
        )
        for name, style in encoding.conventions.styles(encoding.types).items()
    }

    def product(factors: list[Variable], power: int, table: Floats) -> str:
        """`table` holds the coefficients, with an axis for each factor."""
        if not factors:
            return repr(float(table))
        first, name = factors[0], factors[0].column
        return first.sql(cells[name], power, table, partial(product, factors[1:], power))

    tables = np.split(slopes, np.cumsum(encoding.widths, dtype=int))
    for block, shape, own in zip(encoding.blocks, encoding.shapes, tables, strict=False):
        factors = encoding.factors(block)
        table = np.pad(own.reshape(shape), [(block.skipped(factor), 0) for factor in factors])
        # With the most levels innermost, the fewest CASEs are written. Numbers go outside them.
        ranks = [(n, axis if n > 1 else -axis) for axis, n in enumerate(table.shape)]
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        yield product([factors[axis] for axis in order], block.power, table.transpose(order))
    # A category with one level has no term, but must still refuse any other level.
    # An offset has none either, and counts once.
    used = {index for block in encoding.blocks for index in block.variables}
    for index, variable in enumerate(encoding.variables):
        if index not in used:
            yield product([variable], 1, np.full(1, float(variable.column == encoding.offset)))


def _sum(summands: list[str]) -> str:
    if len(summands) > RUN:
        return _sum([_sum(summands[start : start + RUN]) for start in range(0, len(summands), RUN)])
    return "(" + "\n  + ".join(summands) + ")"


def _check_names(names: list[str], dialect: SqlDialect) -> None:
    first: dict[bytes, str] = {}
    for name in names:
        if "\0" in name:
            detail = f"SQL cannot name the column {quoted(name)}, which holds a NUL. Rename it."
            raise Invalid("unexportable_name", detail)
        if (other := first.setdefault(dialect.identity(name.encode()), name)) != name:
            detail = f"This database takes {quoted(other, name)} for one column. Rename either."
            raise Invalid("unexportable_name", detail)
