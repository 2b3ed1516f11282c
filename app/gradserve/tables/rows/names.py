"""From a header's cells to column names."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from gradserve.errors import Invalid, quoted, repeats

_UNNAMED = r"(?:Unnamed: [0-9]+|__index_level_[0-9]+__)?"


def clean_name(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def is_unnamed(cell: str) -> bool:
    return re.fullmatch(_UNNAMED, cell.strip()) is not None


def numbered_name(position: int) -> str:
    return f"column_{position + 1}"


def column_names(header: Sequence[str]) -> list[str]:
    """A usable name for each column. Only names that the header repeats are repeated."""
    names = [clean_name(cell) for cell in header]
    taken = set(names)
    for position, name in enumerate(names):
        if is_unnamed(name):
            names[position] = unused_name(numbered_name(position), taken)
    return names


def distinct_names(header: Sequence[str]) -> list[str]:
    """The header as typed, but for a number after each repeat."""
    taken, seen, names = set(header), set(), []
    for cell in header:
        names.append(unused_name(cell, taken) if cell in seen else cell)
        seen.add(cell)
    return names


def check_distinct(names: Iterable[str]) -> None:
    if repeated := repeats(names):
        raise Invalid(
            "duplicate_column",
            f"More than one column is named {quoted(*repeated)}. Give each a name of its own.",
        )


def check_features(features: Iterable[str], names: Collection[str], owner: str) -> None:
    present = set(names)
    if absent := [feature for feature in features if feature not in present]:
        raise Invalid(
            "missing_feature",
            f"{owner} lacks {quoted(*absent)}, which the model needs.{near_name(absent[0], names)}",
        )


def near_name(name: str, names: Collection[str]) -> str:
    """A sentence that points to the name that was probably meant, or else lists them."""
    folded = {other[:80].casefold(): other for other in names}
    if close := difflib.get_close_matches(name[:80].casefold(), folded, n=1, cutoff=0.7):
        return f" The nearest name there is {quoted(folded[close[0]])}."
    return f" It has {quoted(*names)}." if names else ""


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, or else `name_2` and so on. It joins `taken`."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    taken.add(candidate)
    return candidate
