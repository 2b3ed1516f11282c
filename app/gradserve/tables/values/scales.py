"""Numbers whose writing changes their size: 15% is 0.15, and 10:30 is 37800.

A plain 15 after percentages may be 15 or 0.15, and after times it may count seconds, minutes or
hours. Those readings lie 60 or more times apart, so the earlier rows can rule one out.
"""

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.tables.conventions import Style
from gradserve.tables.values.cells import as_text
from gradserve.tables.values.units import CLOCK

PERCENT_SIGN = "%"

_APART = 8  # halfway from seconds to minutes, as ratios go


def is_scaled(style: Style) -> bool:
    return style.unit == CLOCK or style.notation == PERCENT_SIGN


def keeps_scale(largest: float, earlier: Style) -> bool:
    """Whether numbers that are written otherwise than the earlier ones still have their size."""
    if not largest or not earlier.span:
        return True
    usual = max(map(abs, earlier.span))
    if earlier.notation == PERCENT_SIGN:
        # A 1 is likelier to be 1% than the first 100%. So is a 3 to be 3%, if any was that low.
        may_lack_sign = usual < 1 <= largest or largest > max(1, 100 * earlier.span[0])
        return largest <= 2 * usual and not may_lack_sign
    if earlier.unit == CLOCK:
        return usual / _APART <= largest <= usual * _APART
    return usual / _APART <= largest


def check_alike(name: str, stored: Style, earlier: Style) -> None:
    """A stored column was read with no other in mind, so its writing is compared afterwards."""
    own, expected = stored.notation or stored.unit, earlier.notation or earlier.unit
    if own == expected or not (stored.span and earlier.span):
        return
    if (
        (own and expected)
        or stored.unit == CLOCK
        or (
            (is_scaled(stored) or is_scaled(earlier))
            and not keeps_scale(max(map(abs, stored.span)), earlier)
        )
    ):
        raise Invalid(
            "unreadable_column",
            f"{quoted(name)} is in {own or 'plain numbers'}, but the model's is in "
            f"{expected or 'plain numbers'}. Convert it.",
        )


def written_otherwise(cells: pl.Series, values: pl.Series, style: Style) -> pl.Series:
    """The rows that lack the style's % or colon, or have one that it lacks."""
    marked = as_text(cells).str.contains("[%:\uff05\uff1a]")
    return ((marked != is_scaled(style)) & (values != 0)).arg_true()
