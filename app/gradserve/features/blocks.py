"""From a model's variables to its blocks of terms."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from gradserve import limits
from gradserve.errors import Invalid, quoted, repeats
from gradserve.features.encoding import Block, Encoding
from gradserve.features.origins import origin_of
from gradserve.features.terms import Category, Curve, Quantity, Variable
from gradserve.regression.design import Floats
from gradserve.schemas.base import Note
from gradserve.schemas.training import TermOptions

LARGE_POOL = 1000  # levels, past which a pooled category is kept out of the summary
MANY_LEVELS = 100  # with fewer, a category is not what makes a table too wide


def default_knots(rows: int, in_product: bool) -> int:
    """More than a curve is likely to need, since its penalty takes back the rest."""
    return int(np.clip(rows**0.2, 3, 6) if in_product else np.clip(rows ** (1 / 3), 5, 20))


def with_blocks(
    encoding: Encoding, options: TermOptions, sampled: Mapping[str, Floats], rows: int
) -> Encoding:
    """`sampled` holds values of each column that is to be a curve."""
    plain = {(variable.column, variable.part): variable for variable in encoding.variables}
    variables: dict[tuple[str, str | None, int], Variable] = {}

    def place(variable: Variable, knots: int) -> int:
        values = None if variable.coded else sampled.get(variable.column)
        key = (variable.column, variable.part, 0 if values is None else knots)
        if key not in variables:
            variables[key] = variable if values is None else _curve(variable, values, knots)
        return list(variables).index(key)

    blocks, pools, has_constant = [], [], options.fit_intercept
    for variable in plain.values():
        if not variable.coded and variable.column in options.no_trend:
            continue
        index = place(variable, options.knots.get(variable.column) or default_knots(rows, False))
        own = list(variables.values())[index]
        if own.column == encoding.offset:
            continue
        if isinstance(own, Category) and own.pooled:
            if len(own.levels) > LARGE_POOL:
                pools.append(index)
            else:
                blocks.append(Block(variables=[index], first_level=0))
            continue
        powers = range(1, (1 if own.coded else options.polynomial.get(own.column, 1)) + 1)
        first_level = int(has_constant or not own.sparse)
        blocks += [Block(variables=[index], power=p, first_level=first_level) for p in powers]
        has_constant |= own.coded
    # As in R, a product that is listed twice, in any order, is one term.
    products = {frozenset(names): names for names in reversed(options.interactions)}
    for names in reversed(products.values()):
        origins = [origin_of(name, encoding.types) for name in names]
        if plain.keys() >= set(origins):  # all are, once the survey is whole
            knots = options.knots.get(":".join(names)) or default_knots(rows, True)
            places = [place(plain[origin], knots) for origin in origins]
            shrunk = any(list(variables.values())[index].shrunk for index in places)
            blocks.append(Block(variables=places, first_level=int(not shrunk)))
    single = {i for i, v in enumerate(variables.values()) if v.coded and len(v.basis(1)) == 1}
    blocks = [b for b in blocks if not b.first_level or single.isdisjoint(b.variables)]
    return encoding.changed(variables=list(variables.values()), blocks=blocks, pools=pools)


def takes_large_pools(encoding: Encoding) -> bool:
    return encoding.outcome.name != "multinomial" and not encoding.outcome.family.robust


def _curve(variable: Variable, sampled: Floats, knots: int) -> Variable:
    """Through two values, a curve is a line."""
    assert isinstance(variable, Quantity)
    between = (variable.low < sampled) & (sampled < variable.high)
    return Curve.of(variable, sampled, knots) if between.any() else variable


def within_limit(encoding: Encoding) -> tuple[Encoding, list[Note]]:
    """With its widest categories pooled, and kept out of the summary, until it fits the limit."""
    notes = []
    while sum(encoding.widths) > limits.TERMS:
        uses = Counter(index for block in encoding.blocks for index in block.variables)
        widths = {
            block.variables[0]: width
            for block, width in zip(encoding.blocks, encoding.widths, strict=True)
            if len(block.variables) == 1 == uses[block.variables[0]] and width > MANY_LEVELS
        }
        if not (able := [index for index in widths if encoding.variables[index].coded]):
            break
        index, variables = max(able, key=widths.__getitem__), list(encoding.variables)
        widest = variables[index] = variables[index].model_copy(update={"pooled": True})
        blocks = [block for block in encoding.blocks if block.variables != [index]]
        pools = [*encoding.pools, index]
        encoding = encoding.changed(variables=variables, blocks=blocks, pools=pools)
        message = (
            f"{quoted(widest.column)} is pooled, since its {len(widest.basis(1)):,} levels would "
            f"pass the limit of {limits.TERMS:,} terms: each effect is shrunk towards the average."
        )
        notes.append(Note(code="pooled", message=message, columns=[widest.column]))
    return encoding, notes


def check_terms(encoding: Encoding, room: int | None) -> None:
    """`room` is how many terms the rows can determine with no penalty."""
    widths, plain = Counter[str](), Counter[str]()
    for block, width in zip(encoding.blocks, encoding.widths, strict=True):
        widths[":".join(encoding.columns(block))] += width
        plain[":".join(encoding.columns(block))] += width * (not encoding.shrinks(block))
    if widths.total() > limits.TERMS:
        detail = f"The features make {widths.total():,} terms, and the limit is {limits.TERMS:,}."
        raise Invalid("too_many_terms", f"{detail} Exclude some.{_blame(widths)}")
    classes = len(encoding.outcome.classes)
    if classes > 2 and (count := classes * (widths.total() + 1)) > limits.TERMS:
        detail = (
            f"{classes} classes make {count:,} coefficients, and the limit is {limits.TERMS:,}."
        )
        raise Invalid("too_many_terms", f"{detail} Exclude some features.{_blame(widths)}")
    for category in [] if takes_large_pools(encoding) else encoding.pooled:
        detail = (
            f"{quoted(category.column)} has {len(category.levels):,} levels, and family "
            f"{encoding.outcome.name} pools at most {LARGE_POOL:,}. Exclude it."
        )
        raise Invalid("too_many_terms", detail)
    if room is not None and plain.total() > room:
        detail = (
            f"There are {plain.total():,} terms, and the rows can determine only {room:,}. "
            'Add a penalty, such as {"strength": "auto"}, or use fewer features.'
        )
        raise Invalid("more_terms_than_rows", detail + _blame(plain))
    if repeated := repeats(encoding.terms):
        detail = f"Two terms would both be called {quoted(*repeated)}. Rename or exclude a column."
        raise Invalid("ambiguous_term", detail)


def _blame(widths: dict[str, int]) -> str:
    widest = [f"{quoted(n)} ({w:,})" for n, w in Counter(widths).most_common(5) if w > 1]
    return f" Most come from {', '.join(widest)}." if widest else ""
