"""Quick ways from a request to cells, where each value is a bare number or a known label.

Such values have only one reading. For anything else these give None, and the table reader decides.
"""

from collections.abc import Mapping
from functools import lru_cache
from math import isfinite
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from gradserve.features.cells import Cells
from gradserve.features.encoding import Encoding


def query_cells(encoding: Encoding, record: Mapping[str, str]) -> Cells | None:
    layout = encoding.layout
    try:
        texts = [record[quantity.column] for quantity in layout.quantities]
        numbers = list(map(float, texts))
        codes = [
            known[record[category.column]]
            for category, known in zip(layout.categories, layout.codes, strict=True)
        ]
    except (KeyError, ValueError):
        return None
    # Python's float also takes 1_0, nan and the digits of any script.
    bare = (joined := "".join(texts)).isascii() and "_" not in joined and isfinite(sum(numbers))
    if not bare or "date" in encoding.types.values():
        return None
    return Cells(np.array([numbers]), np.array([codes], dtype=np.intp))


def json_cells(encoding: Encoding, body: bytes) -> Cells | None:
    """From `{"data": [records]}`, decoded with no dictionary for each record."""
    if not encoding.types or "date" in encoding.types.values():
        return None
    layout = encoding.layout
    numeric = tuple(quantity.column for quantity in layout.quantities)
    labelled = tuple(category.column for category in layout.categories)
    try:
        records = _decoder(numeric, labelled).decode(body).data
        numbers = np.empty((len(numeric), len(records)))
        for slot, row in enumerate(numbers):
            row[:] = np.fromiter(map(attrgetter(f"n{slot}"), records), float, len(records))
        codes = np.empty((len(labelled), len(records)), dtype=np.intp)
        for slot, known in enumerate(layout.codes):
            codes[slot] = [known[label] for label in map(attrgetter(f"c{slot}"), records)]
    except (KeyError, ValueError, RecursionError, msgspec.MsgspecError):
        return None
    return Cells(numbers.T, codes.T) if records else None


@lru_cache(64)
def _decoder(numeric: tuple[str, ...], labelled: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    fields: dict[str, Any] = {f"n{slot}": float | None for slot in range(len(numeric))}
    fields |= {f"c{slot}": str for slot in range(len(labelled))}
    names = dict(zip(fields, numeric + labelled, strict=True))
    record: Any = msgspec.defstruct("Record", list(fields.items()), rename=names, gc=False)
    request = msgspec.defstruct("Request", [("data", list[record])], forbid_unknown_fields=True)
    return msgspec.json.Decoder(request)
