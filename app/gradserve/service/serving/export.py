"""A model as a JSON document, with every term spelt out."""

from itertools import product

from gradserve.features.encoding import Block, Category, Encoding
from gradserve.schemas.export import (
    CategoryVariable,
    Export,
    ExportedTerm,
    LevelFactor,
    NumberVariable,
    PowerFactor,
)
from gradserve.service.registry.cache import Fitted


def export_of(fitted: Fitted) -> Export:
    model, encoding = fitted.model, fitted.encoding
    factors = [list(own) for b in encoding.blocks for own in product(*_choices(encoding, b))]
    return Export(
        model_id=model.id,
        name=model.name,
        version=model.version,
        target=model.target,
        log_target=encoding.target.log,
        features=encoding.types,
        fills_blanks=encoding.fills_blanks,
        variables=[
            (CategoryVariable if isinstance(v, Category) else NumberVariable)(**v.model_dump())
            for v in encoding.variables
        ],
        intercept=fitted.intercept,
        terms=[
            ExportedTerm(name=name, coefficient=slope, factors=own)
            for name, slope, own in zip(encoding.terms, fitted.slopes, factors, strict=True)
        ],
        notes=fitted.caveats,
    )


def _choices(encoding: Encoding, block: Block) -> list[list[PowerFactor | LevelFactor]]:
    """For each of a block's variables, the factors that it can add to a term."""
    return [
        [LevelFactor(variable=index, level=level) for level in variable.levels[block.first_level :]]
        if isinstance(variable, Category)
        else [PowerFactor(variable=index, power=block.power)]
        for index, variable in zip(block.variables, encoding.factors(block), strict=True)
    ]
