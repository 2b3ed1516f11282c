"""Predicting from arrays: one for each feature, or one matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradserve.errors import Invalid, quoted
from gradserve.features.cells import Cells
from gradserve.features.encoding import Encoding
from gradserve.service.datasets.json_rows import array_names
from gradserve.service.serving.prediction import Predictor, Scores
from gradserve.tables import typed_json

Tensor = NDArray[Any]


def score_tensors(predictor: Predictor, tensors: Mapping[str, Tensor]) -> Scores:
    encoding = predictor.fitted.encoding
    columns = _columns(encoding, tensors)
    quantities = [columns.get(quantity.column) for quantity in encoding.layout.quantities]
    numbers = [values for values in quantities if values is not None and values.dtype.kind in "fiu"]
    if (
        set(encoding.types.values()) == {"number"}
        and not encoding.layout.categories
        and len(numbers) == len(quantities)
        and len({len(values) for values in numbers}) == 1
    ):  # there is nothing for the table reader to read or to refuse
        matrix = np.array(numbers, dtype=float).T
        return predictor.score(Cells(matrix, np.empty((len(matrix), 0), dtype=np.intp)))
    data = {name: values.tolist() for name, values in columns.items()}
    return predictor.score_piece(typed_json(data, encoding.types))


def _columns(encoding: Encoding, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    features = encoding.types
    (name, first), *others = tensors.items()
    if features and not others and first.ndim == 2 and (name not in features or first.shape[1] > 1):
        return dict(zip(array_names(encoding, first.shape[1]), first.T, strict=True))
    if wide := [name for name, t in tensors.items() if name in features and t.size > len(t)]:
        detail = f"A feature's input has the shape [N] or [N, 1], and {quoted(*wide)} has not."
        raise Invalid("bad_tensor", detail)
    return {name: tensor.reshape(len(tensor), -1)[:, 0] for name, tensor in tensors.items()}
