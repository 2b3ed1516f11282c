"""A model as a JSON document, with every term spelt out."""

from collections.abc import Iterator
from itertools import product

from gradserve.features.encoding import Block, Encoding
from gradserve.model.fitted import FittedModel
from gradserve.schemas.export import Export, ExportedTerm, Factor, FeatureReading
from gradserve.schemas.models import Model


def export_of(model: Model, fitted: FittedModel) -> Export:
    encoding = fitted.encoding
    factors = [list(own) for b in encoding.blocks for own in product(*_choices(encoding, b))]
    return Export(
        model_id=model.id,
        name=model.name,
        version=model.version,
        target=model.target,
        log_target=encoding.target.log,
        features=encoding.types,
        readings=dict(_readings(encoding)),
        fills_blanks=encoding.fills_blanks,
        variables=[variable.exported() for variable in encoding.variables],
        intercept=fitted.intercept,
        terms=[
            ExportedTerm(name=name, coefficient=slope, factors=own)
            for name, slope, own in zip(encoding.terms, fitted.slopes, factors, strict=True)
        ],
        notes=fitted.caveats,
    )


def _readings(encoding: Encoding) -> Iterator[tuple[str, FeatureReading]]:
    for name, style in encoding.conventions.styles(encoding.types).items():
        seen, caseless = style.speller.aliases(style.spellings or {})
        blanks: list[float | str] = [*style.sentinels, *encoding.conventions.missing_values]
        yield name, FeatureReading(blanks=blanks, unit=style.unit, spellings=caseless | seen)


def _choices(encoding: Encoding, block: Block) -> list[list[Factor]]:
    """For each of a block's variables, the factors that it can add to a term."""
    return [
        variable.factors(index, block.power)[block.skipped(variable) :]
        for index, variable in zip(block.variables, encoding.factors(block), strict=True)
    ]
