"""Numbers as people write them: 1,234.5 and 1.234,5 €, (12), 5%."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gradserve.tables.conventions import Style
from gradserve.tables.values.cells import split, stripped, value_text, where
from gradserve.tables.values.units import CLOCK, clocks, measures

OTHER_MARK = {".": ",", ",": "."}
CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|[ACRS])?[$€£¥₹₩₽₺₪₫฿₴₦₱]|kr\.?|zł|Kč"
    "|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR"
)
_SIGN = f"{CURRENCY}|%"
_GAPS = " \u00a0\u202f\u2009'’"  # group thousands under either decimal mark
_SPACE = "[ \u00a0\u202f]*"

# The accounting format pads every cell, and writes a zero as a dash where the digits would end.
_MONEY_DASH = rf"\s*(?:(?:{CURRENCY})\s*-|-\s*(?:{CURRENCY}))\s*"
LEDGER_DASH = f"^(?:{_MONEY_DASH}| +- {{1,3}})$"
LEDGER_STYLE = f"^(?:{_MONEY_DASH}| +-   | .*(?:{CURRENCY}|[0-9],[0-9]{{3}}).* )$"


class Numbers(NamedTuple):
    values: pl.Series
    misfits: pl.Series | None  # the rows that hold something other than a number or a blank
    signs: list[str]  # of currencies, and %


def read_numbers(cells: pl.Series, style: Style, missing_values: Sequence[str]) -> Numbers:
    real, text = split(cells)
    values, misfits, signs, decimal = real, None, [], style.convention or "."
    if text is not None:
        values = plain_numbers(text, decimal)
        if values.null_count() > text.null_count():
            rows = (values.is_null() & text.is_not_null()).arg_true()
            rest = stripped(text.gather(rows), missing_values)
            if style.dash_is_zero:
                rest = rest.str.replace(f"^(?:-|{_MONEY_DASH})$", "0")
            rest = value_text(rest)
            rows, rest = rows.filter(rest.is_not_null()), rest.drop_nulls()
            if len(rest):
                found = _in_unit(rest, decimal, style)
                values = values.scatter(rows, found)
                misfits = rows.filter(found.is_null()) if found.has_nulls() else None
                signs = _signs_in(rest.filter(found.is_not_null()))
        if real is not None:
            values = real.zip_with(real.is_not_null(), values)
    assert values is not None
    if sentinels := [*style.sentinels, *numbers_among(missing_values, decimal)]:
        values = where(~values.is_in(sentinels), values)
    return Numbers(values, misfits, signs)


def numbers_among(missing_values: Sequence[str], decimal: str) -> list[float]:
    """A sentinel such as -999 is one however it is spelt."""
    if not missing_values:
        return []
    return (
        plain_numbers(pl.Series(missing_values).str.strip_chars(), decimal).drop_nulls().to_list()
    )


def plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The quick reading: digits, a sign, a decimal mark and an exponent. Null for the rest."""
    if decimal == ",":
        text = text.str.replace_many([",", "."], [".", ","])
    values = text.cast(pl.Float64, strict=False)
    finite = values.is_finite()
    return values if finite.all() else where(finite, values)


def spelled_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Stripped text as numbers, in every accepted spelling. Null for the rest."""
    text = text.str.replace_all("−", "-", literal=True)
    text = where(text.str.contains(_spelling(decimal)), text)
    if not text.count():
        return text.cast(pl.Float64)
    cell = pl.first()
    bare = cell.str.replace_all(f"{CURRENCY}|[(){_GAPS}{OTHER_MARK[decimal]}]", "")
    digits = bare.str.strip_chars("+-%").str.replace(",", ".", literal=True)
    # Moving the exponent gives the float nearest to 0.07 for 7%; dividing by 100 does not always.
    digits = pl.when(bare.str.ends_with("%")).then(digits + "e-2").otherwise(digits)
    size = digits.cast(pl.Float64, strict=False)
    negative = bare.str.starts_with("-") | bare.str.ends_with("-") | cell.str.ends_with(")")
    value = pl.when(negative).then(-size).otherwise(size)
    return (
        text.to_frame().lazy().select(pl.when(size.is_finite()).then(value)).collect().to_series()
    )


def _signs_in(numbers: pl.Series) -> list[str]:
    return numbers.str.extract(_SIGN, 0).drop_nulls().unique().to_list()


def _in_unit(text: pl.Series, decimal: str, style: Style) -> pl.Series:
    """Numbers that have the style's unit and notation, or none."""
    unit, notation = style.unit, style.notation
    if unit == CLOCK:
        seconds, forms = clocks(text)
        seconds = where(forms == notation, seconds) if notation else seconds
        return seconds.fill_null(spelled_numbers(where(~text.str.contains(_SIGN), text), decimal))
    if notation or unit:
        signs = text.str.extract(_SIGN, 0)
        text = where(signs.is_null() | signs.eq_missing(notation), text)
    if unit:
        sizes, units = measures(text)
        text = where(units == unit, sizes).fill_null(text)
    return spelled_numbers(text, decimal)


def _spelling(decimal: str) -> str:
    other, fraction = f"[{OTHER_MARK[decimal]}]", f"[{decimal}][0-9]"
    plain = f"(?:[0-9]+(?:{fraction}*)?|{fraction}+)(?:[eE][+-]?[0-9]+)?"
    thousands = f"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{3}})+|(?:[{_GAPS}][0-9]{{3}})+)"
    lakhs = f"[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}}"
    size = f"(?:{plain}|(?:{thousands}|{lakhs})(?:{fraction}*)?)"
    before, after = f"(?:{CURRENCY}){_SPACE}", f"{_SPACE}(?:{CURRENCY})"
    amount = f"(?:{size}|{before}{size}|{size}{after})"
    forms = (
        f"[+-]?{amount}",
        f"{before}-{size}",
        f"[+-]?{size}{_SPACE}%",
        # Negative amounts, as accountants write them.
        f"{size}-",
        rf"\({amount}\)",
        rf"{before}\({size}\)",
    )
    return f"^(?:{'|'.join(forms)})$"
