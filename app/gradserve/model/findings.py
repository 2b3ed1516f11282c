"""What is unusual about the rows that a model is asked to predict."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from gradserve.errors import quoted
from gradserve.features.cells import BLANK, UNSEEN, Cells, labels_in
from gradserve.features.encoding import Encoding
from gradserve.regression.design import Floats
from gradserve.schemas.base import Note
from gradserve.tables import iso

Mask = NDArray[np.bool_]
EXAMPLES = 5

# By code: whether the row goes without a prediction, and what to say.
_KINDS = {
    "blanks_filled": (False, "{column} is blank{where}, and was given its training average."),
    "out_of_range": (False, "{column} is outside its training range, {hint}{where}."),
    "unseen_averaged": (
        False,
        "{column} has {values}, new since training{where}: the average level was used.",
    ),
    "unseen_category": (
        True,
        "{column} has {values}, which training never saw{where}. It knows {hint}. "
        "_unseen=average predicts with the average level.",
    ),
    "missing_values": (
        True,
        "{column} is blank{where}, and the model was trained to refuse blanks.",
    ),
    "log_domain": (
        True,
        "{column} must be positive, since the model takes its log, but has {values}{where}.",
    ),
    "below_zero": (False, "The prediction is below zero{where}, though {column} never was."),
    "overflow": (
        True,
        "The prediction is too large to be a number{where}. Check the values' units.",
    ),
}

UNUSUAL = {
    **dict.fromkeys(("blanks_filled", "missing_values"), "blank"),
    **dict.fromkeys(("unseen_averaged", "unseen_category"), "unseen"),
    **dict.fromkeys(("out_of_range", "log_domain"), "out_of_range"),
}


@dataclass(frozen=True)
class Finding:
    count: int
    rows: list[int]  # the first few, counted from 1
    values: list[str]
    hint: str

    def __add__(self, later: "Finding") -> "Finding":
        values = list(dict.fromkeys(self.values + later.values))[:EXAMPLES]
        rows = (self.rows + later.rows)[:EXAMPLES]
        return Finding(self.count + later.count, rows, values, self.hint)

    def where(self) -> str:
        rows = ", ".join(map(str, self.rows))
        if more := self.count - len(self.rows):
            rows += f" and {more:,} more"
        return f" (rows {rows})" if self.count > 1 else f" (row {rows})"


class Findings:
    """Findings by code and column, which add up across pieces."""

    def __init__(self) -> None:
        self.found: dict[tuple[str, str | None], Finding] = {}
        self.unusual: dict[str, int] = {}  # rows with an input of each UNUSUAL kind, in any column

    def add(
        self,
        code: str,
        column: str | None,
        rows: Mask,
        values: list[str] | None = None,
        hint: str = "",
    ) -> None:
        if len(places := rows.nonzero()[0]):
            examples = [place + 1 for place in places[:EXAMPLES].tolist()]
            self.found[code, column] = Finding(len(places), examples, values or [], hint)

    def extend(self, later: "Findings", first_row: int) -> None:
        for key, finding in later.found.items():
            finding = replace(finding, rows=[row + first_row for row in finding.rows])
            self.found[key] = self.found[key] + finding if key in self.found else finding
        for kind, rows in later.unusual.items():
            self.unusual[kind] = self.unusual.get(kind, 0) + rows

    def notes(self, one_row: bool = False) -> list[Note]:
        """Those that explain a missing prediction come first."""
        notes = []
        for (code, column), finding in self.found.items():
            message = _KINDS[code][1].format(
                column=quoted(column),
                values=quoted(*finding.values),
                hint=finding.hint,
                where="" if one_row else finding.where(),
            )
            notes.append(Note(code=code, message=message, columns=[column] if column else []))
        return sorted(notes, key=lambda note: not refuses(note))


def refuses(note: Note) -> bool:
    return note.code in _KINDS and _KINDS[note.code][0]


def inspect(encoding: Encoding, cells: Cells, average: bool, findings: Findings) -> Mask | None:
    """Record what is unusual, and return the rows that cannot be predicted, if there are any."""
    layout, (numbers, codes, piece) = encoding.layout, cells
    usual = (numbers >= layout.lows) & (numbers <= layout.highs)
    if np.count_nonzero(usual) == usual.size and (piece is None or codes.min(initial=0) >= 0):
        return None
    refusals: list[Mask] = []
    unusual: dict[str, Mask] = {}

    def add(
        code: str, column: str, rows: Mask, values: list[str] | None = None, hint: str = ""
    ) -> None:
        findings.add(code, column, rows, values, hint)
        if (code, column) in findings.found:
            unusual[UNUSUAL[code]] = unusual.get(UNUSUAL[code], rows) | rows
            if _KINDS[code][0]:
                refusals.append(rows)

    on_blank = "blanks_filled" if encoding.fills_blanks else "missing_values"
    for slot in np.nonzero(~usual.all(axis=0))[0].tolist():
        quantity, values = layout.quantities[slot], numbers[:, slot]
        add(on_blank, quantity.column, np.isnan(values))
        outside = (values < quantity.low) | (values > quantity.high)
        if quantity.log:
            impossible = values <= 0
            examples = [f"{value:g}" for value in values[impossible][:EXAMPLES]]
            add("log_domain", quantity.column, impossible, examples)
            outside &= ~impossible
        if np.count_nonzero(outside):
            kind = encoding.types[quantity.column]
            span = f"{_spelt(quantity.low, kind)} to {_spelt(quantity.high, kind)}"
            add("out_of_range", quantity.column, outside, hint=span)
    for category, own in zip(layout.categories, codes.T, strict=True):
        add(on_blank, category.column, own == BLANK)
        if piece is not None and (unseen := own == UNSEEN).any():
            labels = labels_in(piece.get_column(category.column), category.part).filter(unseen)
            new = labels.unique(maintain_order=True).head(EXAMPLES).to_list()
            if category.part:
                new = [f"{category.part} {label}" for label in new]
            if average or category.takes_any:
                add("unseen_averaged", category.column, unseen, new)
            else:
                known = quoted(*(level for level in category.levels if level is not None))
                add("unseen_category", category.column, unseen, new, known)
    findings.unusual = {kind: int(np.count_nonzero(rows)) for kind, rows in unusual.items()}
    return reduce(or_, refusals) if refusals else None


def below_zero(encoding: Encoding, predictions: Floats) -> Mask | None:
    """The rows whose prediction is negative, beyond rounding, though no outcome ever was."""
    target = encoding.target
    if target.low < 0 or encoding.non_negative or encoding.outcome.family.link != "identity":
        return None
    rows = predictions < -1e-9 * target.high
    return rows if np.count_nonzero(rows) else None


def _spelt(value: float, kind: str) -> str:
    return iso(value, "D") if kind == "date" else f"{value:.12g}"
