"""Choosing a family for a target, and refusing a target that does not suit the one asked for."""

import re
from collections import Counter
from operator import add

from gradserve.errors import Invalid, quoted
from gradserve.features.cells import labels_in
from gradserve.features.outcome import Outcome
from gradserve.features.selection import Selection
from gradserve.fitting.rows import Readable, Rows
from gradserve.schemas.training import FamilyName, TrainOptions, family_faults
from gradserve.tables import Profile

CLASSES = 100
_AFFIRMATIVE = ("yes", "true", "1", "y", "t")
_NUMBER = re.compile(r"\W*\d[\d\s.,']*\W?")


def choose_outcome(rows: Rows, selection: Selection, options: TrainOptions) -> Outcome:
    [column] = (profile for profile in rows.profiles if profile.name == options.target)
    name = options.family
    if name not in ("auto", "binomial", "multinomial"):
        return _amount(column, name, options)
    maybe_labels = column.type == "category" or (column.low, column.high) == (0, 1)
    counts = _counts(rows, selection, column) if maybe_labels or name != "auto" else Counter()
    if name == "auto":
        name = _guessed(column, counts)
        for fault in family_faults(options, name):
            raise Invalid("wrong_family", f"The target {quoted(column.name)} is {name}: {fault}.")
        if name == "gaussian":
            return Outcome()
    classes = sorted(counts, key=float if column.type == "number" else str)
    most = 2 if name == "binomial" else CLASSES
    if not 2 <= len(classes) <= most:
        needed = "two labels" if most == 2 else f"2 to {most} labels"
        detail = f"{name} needs {needed}, but {quoted(column.name)} has {_several(counts)}."
        raise Invalid("wrong_target", detail)
    if name == "binomial":
        classes.sort(key=_positive(classes, options.positive).__eq__)
    return Outcome(name=name, classes=classes, type=column.type)


def _amount(column: Profile, name: FamilyName, options: TrainOptions) -> Outcome:
    if column.type != "number":
        examples = quoted(*column.levels or (), most=3)
        detail = f"{name} needs numbers: {quoted(column.name)} has {examples}."
        raise Invalid("wrong_column_type", detail)
    parameter = {"tweedie": options.tweedie_power or 1.5, "quantile": options.quantile or 0.5}
    return Outcome(name=name, parameter=parameter.get(name))


def _guessed(column: Profile, counts: Counter[str]) -> FamilyName:
    if column.type == "number":
        return "binomial" if counts.keys() == {"0", "1"} else "gaussian"
    if len(counts) <= 2:
        return "binomial"
    numeric = sum(count for label, count in counts.items() if _NUMBER.fullmatch(label))
    if 2 * numeric >= counts.total() or 2 * len(counts) > counts.total():
        odd = [label for label in counts if not re.fullmatch(r"-?([1-9]\d*|0)(\.\d+)?", label)]
        detail = (
            f"The target {quoted(column.name)} is text ({quoted(*odd or counts, most=3)}), but "
            "does not look like classes. Correct its cells, or set family to multinomial."
        )
        raise Invalid("wrong_column_type", detail)
    return "multinomial"


def _counts(rows: Rows, selection: Selection, column: Profile) -> Counter[str]:
    """The rows that have each label, as far as it takes to know that there are too many."""
    if not selection.drops_rows and column.levels and len(column.levels) <= CLASSES:
        return Counter(column.levels)
    if not selection.drops_rows and column.is_binary and column.type == "number":
        ones = round((column.mean or 0) * column.rows)
        return +Counter({"0": column.rows - ones, "1": ones})

    def count(piece: Readable) -> Counter[str]:
        table = piece.read()
        values = table.get_column(selection.options.target).alias("value")
        values = values.filter(selection.usable(table))
        if len(first := values.head(10 * CLASSES)) < len(values) and first.n_unique() > CLASSES:
            values = first
        labels, counts = values.value_counts(sort=True).head(CLASSES + 1).get_columns()
        return Counter(dict(zip(labels_in(labels, None), counts, strict=True)))

    return rows.reduce(list(dict.fromkeys(selection.deciding)), count, add)


def _several(counts: Counter[str]) -> str:
    shown = quoted(*sorted(counts, key=lambda label: (-counts[label], label))[:4])
    many = f"over {CLASSES}" if len(counts) > CLASSES else str(len(counts))
    return f"only {shown or 'blanks'}" if len(counts) < 2 else f"{many}, among them {shown}"


def _positive(classes: list[str], asked: str | None) -> str:
    if asked is None:
        return next((label for label in classes if label.lower() in _AFFIRMATIVE), classes[-1])
    for matches in (
        [c for c in classes if c == asked],
        [c for c in classes if c.lower() == asked.lower()],
    ):
        if len(matches) == 1:
            return matches[0]
    detail = f"positive is {quoted(asked)}, but the labels are {quoted(*classes)}."
    raise Invalid("wrong_target", detail)
