"""Rows between the header and the data: more of the names, units, descriptions, a ruler."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from gradserve.errors import repeats
from gradserve.tables.rows.lines import Row, holds_values, labels_over_values
from gradserve.tables.values.numbers import CURRENCY

_UNIT = (
    rf"\[\D.*\]|\(\D.*\)|{CURRENCY}|%|°[CF]?|[kcmµ]?m[23²³]?|[kmµ]?g|m?[sl]|min|h|k?Wh?|k?Hz|"
    "km/h|m/s|lbs?|ft|sq ?ft|years|days"
)

_SURVEY = r'(?:Open-Ended )?Response|\{"ImportId":.*'
_NO_VALUE = r"(?i)(?:no(?! of)|not|none|below|above|too|to be|on|off|see|under|out of) "


def gives_units(row: Row, below: Sequence[Row]) -> bool:
    if len(row.cells) < 2 or row.has_values:
        return False
    units = (p for p, cell in enumerate(row.cells) if re.fullmatch(_UNIT, cell))
    return any(holds_values(below[:9], position) for position in units)


def _describes(row: Row, below: Sequence[Row]) -> bool:
    """Phrases of its own, unlike a row of data that says `absent` or `no data` for its numbers."""
    below = [other for other in below if other.has_values]
    if row.has_values or not below or len(row.filled) < 2:
        return False
    if _is_survey(row):
        return True
    if any(not set(row.filled).isdisjoint(other.cells) for other in below):
        return False
    labels = set(labels_over_values(row, below))
    if not labels or any(re.match(_NO_VALUE, label) for label in labels):
        return False
    if len(labels) == 1:
        return all(" " in cell for cell in row.filled)
    return 2 * sum(" " in label for label in labels) >= len(labels)


def _rules_off(row: Row, below: Sequence[Row]) -> bool:
    are_blanks = len(row.cells) > 1 and set(row.cells) == {"---"}
    return row.is_ruler and not are_blanks


# Each test, with the code and the words of its note.
SUBHEADERS: list[tuple[Callable[[Row, Sequence[Row]], bool], str, str]] = [
    (_rules_off, "ruler_row", "as a ruler"),
    (gives_units, "unit_row", "as units"),
    (_describes, "description_rows", "as descriptions of the columns"),
]


def is_wordier(row: Row, other: Row) -> bool:
    """As descriptions are beside names."""
    return len(str(row).split()) > len(str(other).split()) and len(str(row)) > len(str(other))


def continues_names(upper: Row, lower: Row, below: Sequence[Row]) -> bool:
    """Whether a header is in two rows, with groups above and the columns of each below."""
    if lower.has_values or len(upper.cells) != len(lower.cells) or gives_units(lower, below):
        return False
    pairs = pairwise(zip(upper.cells, lower.cells, strict=True))
    grouped = any(
        group and same in ("", group) and a and b and a != b for (group, a), (same, b) in pairs
    )
    return grouped and len(set(labels_over_values(lower, below))) > 1 and not _is_survey(lower)


def joined_names(upper: Row, lower: Row) -> list[str]:
    """The lower names, each with its group where it would otherwise be repeated."""
    groups = accumulate(upper.cells, _latest)
    repeated = set(repeats(lower.filled))
    return [
        f"{group} {name}".strip() if name in repeated else name or above
        for group, above, name in zip(groups, upper.cells, lower.cells, strict=True)
    ]


def _latest(group: str, cell: str) -> str:
    return cell or group


def _is_survey(row: Row) -> bool:
    return any(re.fullmatch(_SURVEY, cell) for cell in row.filled)
