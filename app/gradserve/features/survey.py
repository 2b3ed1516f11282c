"""Fixing an encoding, from the profiles of the rows that a model will learn from."""

from collections.abc import Mapping

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.features.blocks import check_terms, with_blocks, within_limit
from gradserve.features.cells import labels_in
from gradserve.features.encoding import Encoding
from gradserve.features.origins import Origin, name_of
from gradserve.features.outcome import Outcome
from gradserve.features.selection import Selection, left_out
from gradserve.features.terms import Category, Quantity, Variable
from gradserve.regression.design import Floats
from gradserve.schemas.base import Note
from gradserve.schemas.training import Part
from gradserve.tables import Profile, profile

# Squares of numbers outside these sizes, summed over many rows, leave the range of a float.
SMALLEST, LARGEST = 1e-100, 1e100

Survey = dict[Origin, Profile]


def origins(selection: Selection) -> list[Origin]:
    parts = selection.options.date_parts
    marks: dict[str, list[Part]] = {name: ["blank"] for name in selection.options.blank_marks}
    return [
        (name, part)
        for name in (*selection.reserved, *selection.types)
        for part in (None, *dict.fromkeys(parts.get(name, [])), *marks.get(name, []))
    ]


def needs_pass(selection: Selection) -> bool:
    """Whether the dataset's own profiles fall short of a survey."""
    options = selection.options
    return selection.drops_rows or bool(
        options.categorical or options.date_parts or options.blank_marks
    )


def survey_piece(selection: Selection, piece: pl.DataFrame) -> list[Profile]:
    """The profile of each origin, over a piece's usable rows."""
    piece = piece.filter(selection.usable(piece))
    columns: list[pl.Series] = []
    for name, part in origins(selection):
        column = piece.get_column(name)
        labelled = part or name in selection.options.categorical
        columns.append((labels_in(column, part) if labelled else column).alias(str(len(columns))))
    return profile(pl.DataFrame(columns))


def survey_of_dataset(selection: Selection, profiles: list[Profile]) -> Survey:
    """What is known with no pass: everything, unless `needs_pass`."""
    columns = {column.name: column for column in profiles}
    # Only a pass can list the levels of a number.
    unknown = {name for name in selection.options.categorical if not columns[name].distinct}
    known = (name for name, part in origins(selection) if part is None and name not in unknown)
    return {(name, None): columns[name] for name in known}


def encode(
    selection: Selection,
    survey: Survey,
    outcome: Outcome,
    penalised: bool,
    sampled: Mapping[str, Floats] | None = None,
) -> tuple[Encoding, list[Note]]:
    """`sampled` places the knots. Without a column's values, its curve is left a line."""
    options = selection.options
    target = survey[options.target, None]
    if not target.rows:
        detail = f"Every row has a blank in {quoted(*selection.required)}, or a weight of 0."
        raise Invalid("no_rows", detail)
    _check_values(selection, survey)
    notes = list(selection.notes)
    variables: list[Variable] = []
    idle = set()
    for (name, part), column in list(survey.items())[len(selection.reserved) :]:
        if name not in selection.named and (note := _why_idle(name, column, options.fit_intercept)):
            notes.append(note)
            idle.add(name)
            continue
        if column.missing == column.rows:
            raise Invalid("empty_column", f"{quoted(name)} is blank in every row that can be used.")
        if column.sketch:
            continue  # only a pass can list so many levels
        if column.type == "category":
            numeric = selection.types[name] != "category" and part != "blank"
            pooled = name_of((name, part)) in options.pooled
            variables.append(_category(name, part, column, numeric, pooled))
        else:
            variables.append(_quantity(name, column, name in (*options.log, options.exposure)))
        if column.missing and part is None:
            notes.append(_filled(name, column))
    encoding = Encoding(
        target=_target(options.target, target, outcome, options.target in options.log),
        outcome=outcome,
        offset=options.offset if options.exposure is None else options.exposure,
        types={name: kind for name, kind in selection.types.items() if name not in idle},
        variables=variables,
        blocks=[],
        non_negative=options.non_negative
        and outcome.family.link == "identity"
        and options.target not in options.log,
        fills_blanks=options.missing != "error",
        matrices=selection.matrices,
    )
    encoding, pooling = within_limit(with_blocks(encoding, options, sampled or {}, target.rows))
    room = target.rows - target.missing - options.fit_intercept
    check_terms(encoding, None if penalised else room)
    return encoding, notes + pooling


def _check_values(selection: Selection, survey: Survey) -> None:
    options = selection.options
    if options.weights is not None and (least := survey[options.weights, None].low or 0) < 0:
        detail = f"Weights cannot be negative, but {quoted(options.weights)} holds {least:g}."
        raise Invalid("negative_weight", detail)
    if options.non_negative and (least := survey[options.target, None].low or 0) < 0:
        detail = f"non_negative is set, but {quoted(options.target)} holds {least:g}."
        raise Invalid("conflicting_options", detail)
    with_blanks = [name for name, column in survey.items() if column.missing and not name[1]]
    if options.missing == "error" and (
        names := [n for n, _ in with_blanks if n in selection.types]
    ):
        remedy = "Fill them, or set missing to 'impute' or 'drop'."
        raise Invalid("missing_values", f"There are blanks in {quoted(*names)}. {remedy}")


def _why_idle(name: str, column: Profile, intercept: bool) -> Note | None:
    if column.missing == column.rows:
        return left_out("empty", name, "it is blank in every row that is used")
    if column.type == "category":
        constant = column.distinct == 1 and not column.missing
    else:
        constant = column.low == column.high
    return left_out("constant", name, "it is constant") if constant and intercept else None


def _filled(name: str, column: Profile) -> Note:
    how = "form a level of their own" if column.type == "category" else "are filled with its mean"
    message = f"Blanks in {quoted(name)} ({column.missing:,} of {column.rows:,} rows) {how}."
    return Note(code="blanks_filled", message=message, columns=[name])


def _target(name: str, column: Profile, outcome: Outcome, log: bool) -> Quantity:
    if classes := len(outcome.classes):
        return Quantity(column=name, mean=(classes - 1) / 2, low=0, high=classes - 1)
    target = _quantity(name, column, log)
    positive = outcome.name == "gamma"
    if outcome.family.link == "log" and (
        target.low < 0 or not (target.low if positive else target.high)
    ):
        needed = "positive values" if positive else "values from 0 up, and some above it"
        found = f"holds {target.low:g}" if target.high or target.low else "is 0 throughout"
        hint = " tweedie allows zeros." if positive and not target.low else ""
        raise Invalid(
            "wrong_target", f"{outcome.name} needs {needed}, but {quoted(name)} {found}.{hint}"
        )
    return target


def _quantity(name: str, column: Profile, log: bool) -> Quantity:
    low, high, mean = column.low or 0, column.high or 0, column.mean or 0
    if log and low <= 0:
        detail = f"A log needs positive values, but {quoted(name)} holds {low:g}."
        raise Invalid("log_domain", detail)
    if not log and (size := max(-low, high)) and not SMALLEST < size < LARGEST:
        detail = f"{quoted(name)} reaches {size:g}. Rescale it to between 1e-100 and 1e100."
        raise Invalid("extreme_values", detail)
    return Quantity(column=name, mean=min(max(mean, low), high), low=low, high=high, log=log)


def _category(
    name: str, part: Part | None, column: Profile, numeric: bool, pooled: bool
) -> Category:
    assert column.levels is not None
    labels = sorted(column.levels, key=float if numeric else str)
    rows: dict[str | None, int] = {label: column.levels[label] for label in labels}
    if column.missing:
        rows[None] = column.missing
    shares = [count / column.rows for count in rows.values()]
    averages = part not in (None, "blank")
    return Category(
        column=name,
        part=part,
        levels=list(rows),
        shares=shares,
        pooled=pooled,
        averages_unseen=averages,
    )
