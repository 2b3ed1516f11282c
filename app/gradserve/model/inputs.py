"""What a model asks for, described so that a form can be built from it."""

from typing import Any

from gradserve.features.encoding import Encoding
from gradserve.schemas.features import Feature, Features


def features_of(encoding: Encoding) -> Features:
    known: dict[str, dict[str, Any]] = {name: {} for name in encoding.types}
    for variable in encoding.variables:
        known[variable.column] |= variable.described(encoding.types[variable.column])
    return Features(
        features=[Feature(name=n, type=kind, **known[n]) for n, kind in encoding.types.items()]
    )
