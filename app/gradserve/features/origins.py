"""How options name what a variable is made from: a column, or a part such as `hour(sold)`."""

import re
from collections.abc import Collection
from typing import cast

from gradserve.errors import Invalid, quoted
from gradserve.schemas.training import Part, TermOptions

Origin = tuple[str, Part | None]  # a column, or one part of its cells

_PART = re.compile(r"(month|weekday|hour|blank)\((.*)\)", re.DOTALL)


def origin_of(name: str, columns: Collection[str]) -> Origin:
    found = None if name in columns else _PART.fullmatch(name)
    return (found[2], cast(Part, found[1])) if found else (name, None)


def name_of(origin: Origin) -> str:
    column, part = origin
    return f"{part}({column})" if part else column


def spelt_out(
    options: TermOptions, numbers: Collection[str], columns: Collection[str]
) -> TermOptions:
    """With what they imply: a part that is named is used, and a pooled number is a category."""
    parts = {name: list(own) for name, own in options.date_parts.items()}
    marks = list(options.blank_marks)
    for name in (*options.pooled, *(name for names in options.interactions for name in names)):
        column, part = origin_of(name, columns)
        if part == "blank":
            marks.append(column)
        elif part:
            parts.setdefault(column, []).append(part)
    categorical = [*options.categorical, *(name for name in options.pooled if name in numbers)]
    implied = {"date_parts": parts, "blank_marks": marks, "categorical": categorical}
    return options.model_copy(update=implied)


def check_agreement(options: TermOptions) -> None:
    in_products = [name for names in options.interactions for name in names]
    trends = {*options.splines, *options.polynomial, *in_products}
    curves = [names for names in options.interactions if set(names) & set(options.splines)]
    knotted = [*options.splines, *map(":".join, curves)]
    for names, fault in (
        (set(options.splines) & options.polynomial.keys(), "is in both splines and polynomial"),
        (trends.intersection(options.no_trend), "is in no_trend, so only its parts can be used"),
        (
            {name for name in options.no_trend if not options.date_parts.get(name)},
            "is in no_trend, but has no date_parts. To leave it out, use exclude",
        ),
        (
            options.knots.keys() - set(knotted),
            f"is in knots, but the curves are {quoted(*knotted) if knotted else 'none'}",
        ),
        (
            options.blank_marks * (options.missing != "impute"),
            "is in blank_marks, which needs missing to be 'impute'",
        ),
    ):
        if names:
            raise Invalid("conflicting_options", f"{quoted(*sorted(names))} {fault}.")
