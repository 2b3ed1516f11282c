"""From a header's cells to column names."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

from gradserve.errors import Invalid, quoted, repeats

_UNNAMED = r"(?:Unnamed: [0-9]+|__index_level_[0-9]+__)?"


def clean_name(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def is_unnamed(cell: str) -> bool:
    return re.fullmatch(_UNNAMED, cell.strip()) is not None


def numbered_name(position: int) -> str:
    return f"column_{position + 1}"


def name_key(name: str) -> str:
    """What is left of a name when letter case and spaces do not count."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


@lru_cache(4096)  # since it is asked again for each piece
def name_words(name: str) -> str:
    """soldDate and SOLD_DATE are both "sold date"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name[:200]).strip().lower()


def column_names(header: Sequence[str]) -> list[str]:
    """A name of its own for each column: one with none is numbered, and so is a repeat."""
    names = [clean_name(cell) for cell in header]
    taken = set(names)
    for position, name in enumerate(names):
        if is_unnamed(name):
            names[position] = unused_name(numbered_name(position), taken)
    return distinct_names(names)


def repeated_names(header: Sequence[str]) -> list[str]:
    return repeats(clean_name(cell) for cell in header if not is_unnamed(cell))


def distinct_names(header: Sequence[str]) -> list[str]:
    """The header as typed, but for a number after each repeat."""
    taken, seen, names = set(header), Counter[str](), []
    for cell in header:
        seen[cell] += 1
        names.append(unused_name(cell, taken, seen[cell]) if seen[cell] > 1 else cell)
    return names


def matching_names(asked: Collection[str], names: Collection[str]) -> dict[str, str]:
    """For each name that is asked for, itself, or else the only one with the same key."""
    present = set(names)
    found = {name: name for name in asked if name in present}
    if len(found) < len(asked):
        offered = defaultdict(list)
        for name in present.difference(found):
            offered[name_key(name)].append(name)
        wanted = {name: name_key(name) for name in asked if name not in found}
        rivals = Counter(wanted.values())
        found |= {n: offered[k][0] for n, k in wanted.items() if rivals[k] == len(offered[k]) == 1}
    return found


def column_meant(name: str, names: Collection[str], repeated: Collection[str]) -> str:
    """The column that an option names. A name that matches none is returned as it is."""
    meant = name if name in names else matching_names([name], names).get(name, name)
    if meant in repeated:
        raise Invalid(
            "duplicate_column",
            f"More than one column is named {quoted(meant)}. Say {quoted(meant + '_1')} for the "
            f"first and {quoted(meant + '_2')} for the second.",
        )
    first = meant.removesuffix("_1")
    return first if meant not in names and first in repeated else meant


def find_features(features: Collection[str], names: Collection[str], owner: str) -> dict[str, str]:
    """The name under which some input has each feature."""
    found = matching_names(features, names)
    if absent := [feature for feature in features if feature not in found]:
        raise Invalid(
            "missing_feature",
            f"{owner} lacks {quoted(*absent)}, which the model needs.{near_name(absent[0], names)}",
        )
    return found


def near_name(name: str, names: Collection[str]) -> str:
    """A sentence that points to the name that was probably meant, or else lists them."""
    folded = {other[:80].casefold(): other for other in names}
    if close := difflib.get_close_matches(name[:80].casefold(), folded, n=1, cutoff=0.7):
        return f" The nearest name there is {quoted(folded[close[0]])}."
    return f" It has {quoted(*names)}." if names else ""


def unused_name(name: str, taken: set[str], number: int = 2) -> str:
    """`name`, or else `name_2` and so on. It joins `taken`."""
    candidate = name
    while candidate in taken:
        candidate, number = f"{name}_{number}", number + 1
    taken.add(candidate)
    return candidate
