"""A model as a JSON document, with every term spelt out."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from gradserve.features.encoding import Block, Encoding
from gradserve.model.fitted import FittedModel
from gradserve.schemas.export import Export, ExportedTerm, Factor, FeatureReading
from gradserve.schemas.models import Model


def export_of(model: Model, fitted: FittedModel) -> Export:
    fitted = fitted.spelt_out()
    encoding = fitted.encoding
    factors = [list(own) for b in encoding.blocks for own in product(*_choices(encoding, b))]
    outcome, link = encoding.outcome, encoding.outcome.family.link
    terms = [
        ExportedTerm(name=name, coefficient=slope, factors=own)
        for name, slope, own in zip(encoding.terms, fitted.slopes.tolist(), factors, strict=True)
    ]
    for place, variable in enumerate(encoding.variables):
        if variable.column == encoding.offset:
            own = variable.factors(place, 1)
            terms.append(ExportedTerm(name=f"offset({variable.name})", coefficient=1, factors=own))
    gaussian = outcome.name == "gaussian"
    return Export(
        format=2 if outcome.classes else 1,
        family=None if gaussian else outcome.name,
        link=None if gaussian else link,
        classes=outcome.classes or None,
        model_id=model.id,
        name=model.name,
        version=model.version,
        target=model.target,
        log_target=encoding.target.log or link == "log",
        features=encoding.types,
        readings=dict(_readings(encoding)) or None,
        non_negative=encoding.non_negative or None,
        fills_blanks=encoding.fills_blanks,
        variables=[variable.exported() for variable in encoding.variables],
        intercept=np.asarray(fitted.intercept).tolist(),
        terms=terms,
        notes=fitted.caveats,
    )


def _readings(encoding: Encoding) -> Iterator[tuple[str, FeatureReading]]:
    for name, style in encoding.conventions.styles(encoding.types).items():
        seen, caseless = style.speller.aliases(style.spellings or {})
        blanks: list[float | str] = [*style.sentinels, *encoding.conventions.missing_values]
        if blanks or style.unit or caseless or seen:
            yield name, FeatureReading(blanks=blanks, unit=style.unit, spellings=caseless | seen)


def _choices(encoding: Encoding, block: Block) -> list[list[Factor]]:
    """For each of a block's variables, the factors that it can add to a term."""
    return [
        variable.factors(index, block.power)[block.skipped(variable) :]
        for index, variable in zip(block.variables, encoding.factors(block), strict=True)
    ]
