"""Second thoughts on a column, once all of it is known: numbers that are really dates, codes or
blanks, and labels that are really one level."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from gradserve.tables.conventions import Epoch, Style
from gradserve.tables.profiles import Profile
from gradserve.tables.rows.names import name_words
from gradserve.tables.values.cells import as_text
from gradserve.tables.values.sentinels import Ends, ends_of, find_sentinels
from gradserve.tables.values.spellings import spellings_of

_DATE_NAME = r"(?<!\bto )\b(?:date|datum|fecha|dob|timestamp)\b|ed (?:at|on)$"
_TIME_NAME = rf"{_DATE_NAME}|\b(?:t|ts|ns|time|datetime|epoch|at|index)$"
_ID_NAME = r"\b(?:id|no|nr|number|code|key|ref|sku|account|invoice|order|card)$"
_AMOUNT_NAME = (
    r"\b(?:amount|price|cost|value|revenue|sales|total|income|salary|balance|population)\b"
)
# A date or a postcode only qualifies these: pay at hire date, homes by zip, due date balance.
_QUALIFIED_NAME = (
    rf"{_AMOUNT_NAME}(?:$| (?:at|by|on|in|of|for)\b)| (?:per|since) "
    r"| (?:at|by|on|in|for) (?:.+ date|zip|post|plz)"
)
_POSTCODE_NAME = r"\b(?:zip|zip ?code|post(?:al)? ?code|plz) ?5?$"
_DAY_IN_MILLISECONDS = 86_400_000


@dataclass(frozen=True)
class Clues:
    """What a column of numbers shows beyond its profile. Those of pieces add up."""

    ends: Ends = field(default_factory=Ends)
    cells: Counter[str] = field(default_factory=Counter)  # that have each of some looks

    def __add__(self, other: "Clues") -> "Clues":
        return Clues(self.ends + other.ends, self.cells + other.cells)


@dataclass(frozen=True)
class _Numbers:
    words: str  # of the column's name
    count: int
    low: float
    high: float
    cells: Counter[str]
    epoch: Epoch | None  # in which files of this kind count their dates

    def all(self, look: str) -> bool:
        return self.cells[look] == self.count

    def named(self, pattern: str) -> bool:
        return re.search(pattern, self.words) is not None

    def is_a(self, pattern: str) -> bool:
        return self.named(pattern) and not self.named(_QUALIFIED_NAME)


def clues_of(column: Profile, values: pl.Series, cells: pl.Series) -> Clues:
    """Each look is tested only where the range or the name allows it, so most columns cost none."""
    low, high = column.low, column.high
    if column.type != "number" or low is None or high is None:
        return Clues()
    values, cells = values.rename(""), cells.rename("")  # polars would take a name for a pattern
    looks: dict[str, pl.Series] = {}
    if high >= 19000101 and (19000101 <= low <= high <= 21001231 or is_date_name(column.name)):
        digits = values.cast(pl.Int64, strict=False)
        real = digits.cast(pl.String).str.to_date("%Y%m%d", strict=False).is_not_null()
        looks["day"] = real & (digits == values) & values.is_between(19000101, 21001231)
    if 1.19 <= low <= high <= 12.21 and not low.is_integer():
        year = values * 10_000 % 10_000
        looks["month"] = year.is_between(1899.9, 2100.1) & ((year - year.round()).abs() < 1e-6)
        if cells.dtype == pl.String:
            looks["padded"] = cells.str.contains(r"^\s*0[1-9]\.")
    if 1e11 <= high < 1e13:
        looks["midnight"] = values % _DAY_IN_MILLISECONDS == 0
    if high >= 1e15 and not cells.dtype.is_float():
        looks["long"] = as_text(cells).str.contains(r"^\s*[0-9]{15,}[1-9]0*\s*$")
    if high >= 1e15 or re.search(_POSTCODE_NAME, name_words(column.name)):
        looks["whole"] = values == values.floor()
    counts = Counter({look: int(marked.sum()) for look, marked in looks.items()})
    return Clues(ends_of(values, low, high), counts)


def is_date_name(name: str) -> bool:
    words = name_words(name)
    return bool(re.search(_DATE_NAME, words)) and not re.search(_QUALIFIED_NAME, words)


def _compact_dates(column: _Numbers) -> Style | None:
    """20240131"""
    if column.is_a(_DATE_NAME):
        return Style("date") if 2 * column.cells["day"] > column.count else None
    other = column.named(_ID_NAME) or column.named(_AMOUNT_NAME)
    return Style("date") if column.all("day") and column.count >= 3 and not other else None


def _dotted_months(column: _Numbers) -> Style | None:
    """01.2021"""
    return Style("date") if column.all("month") and column.cells["padded"] else None


def _day_counts(column: _Numbers) -> Style | None:
    """45322, as spreadsheets count, from 1927 to 2064."""
    likely = column.low >= 10_000 and 20_000 <= column.high <= 60_000
    return Style("date", epoch="days") if likely and column.is_a(_DATE_NAME) else None


def _epoch_dates(column: _Numbers) -> Style | None:
    """1706659200000, as pandas writes a date in JSON. Its records look like anyone's."""
    dated = column.is_a(_TIME_NAME if column.epoch else _DATE_NAME) or column.all("midnight")
    return Style("date", epoch="milliseconds") if dated and 1e11 <= column.high < 1e13 else None


def _postcodes(column: _Numbers) -> Style | None:
    likely = column.all("whole") and column.low >= 0 and 1_000 <= column.high < 1e6
    return Style("category") if likely and column.is_a(_POSTCODE_NAME) else None


def _long_ids(column: _Numbers) -> Style | None:
    """Past 2⁵³ a float loses digits, which matters in anything but a quantity."""
    quantity = column.named(_TIME_NAME) or column.named(_AMOUNT_NAME)
    inexact = column.high > 2**53 and 2 * column.cells["long"] > column.count and not quantity
    named = column.named(_ID_NAME) and column.cells["long"]
    return Style("category") if column.all("whole") and (inexact or named) else None


_RULES: list[Callable[[_Numbers], Style | None]] = [
    _compact_dates,
    _dotted_months,
    _day_counts,
    _epoch_dates,
    _postcodes,
    _long_ids,
]


def retyped(column: Profile, clues: Clues, epoch: Epoch | None) -> Style | None:
    """The style of a column whose numbers are really dates or codes."""
    if column.type != "number" or column.low is None or column.high is None:
        return None
    count = column.rows - column.missing
    numbers = _Numbers(name_words(column.name), count, column.low, column.high, clues.cells, epoch)
    return next(filter(None, (rule(numbers) for rule in _RULES)), None)


def with_sentinels(styles: Mapping[str, Style], ends: Mapping[str, Ends]) -> dict[str, Style]:
    """The styles that gain some. What lies among the numbers of earlier rows is none."""
    numbers = {
        name: ends[name] + _earlier(style)
        for name, style in styles.items()
        if style.type == "number"
    }
    return {
        name: replace(styles[name], sentinels=(*styles[name].sentinels, *found))
        for name, found in find_sentinels(numbers).items()
        if not styles[name].literal
    }


def with_span(style: Style, ends: Ends) -> Style:
    """A style of numbers, which then knows these too."""
    ends += _earlier(style)
    others = ends.suspects.keys() - ends.lone
    span = min([ends.low, *others]), max([ends.high, *others])
    return replace(style, span=span, suspects=ends.lone)


def _earlier(style: Style) -> Ends:
    kept = (value for value in style.suspects if value not in style.sentinels)
    return Ends(Counter(kept), *style.span or ())


def with_spellings(style: Style, levels: Mapping[str, int]) -> Style:
    """A category's style, which then knows these levels too."""
    return replace(style, spellings=spellings_of(levels) | (style.spellings or {}))
