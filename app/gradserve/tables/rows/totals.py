"""Finding subtotals, totals and averages anywhere in a table.

A firm may be called Total, so a row is one only if its numbers bear its label out. Each labelled
row is kept with the running sums before it, which give the sum and mean of the rows between two.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import numpy.typing as npt
import polars as pl

from gradserve.tables.rows.lines import Row
from gradserve.tables.values.cells import as_text

Floats = npt.NDArray[np.float64]

_SUM = (
    "(?:sub-?|sous-)?totals?|sum|(?:zwischen|gesamt)?(?:summe|ergebnis)|gesamt|totale|totaal|somme|"
    "suma|итого|[合小总総][计計]"
)
_MEAN = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|平均"
_OTHER = "median|count|min|max"
LABEL = rf"(?i)(?:^|[\s(])({_SUM}|{_MEAN}|{_OTHER})(?:[\s:)]|$)|^(All)$"

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000  # that are kept for testing
_NEIGHBOURS = 60  # the labelled rows, on each side, at which a total's rows may end
_PATIENCE = 100  # labelled rows in a run that do not add up


@dataclass(frozen=True)
class Labelled:
    """A row of a batch that has a word such as Total."""

    index: int
    row: Row  # with the label as its only cell
    word: str


def labelled_rows(columns: Sequence[pl.Series], lines: Sequence[int]) -> list[Labelled]:
    found: dict[int, Labelled] = {}
    for text in map(as_text, columns):
        rows = text.str.contains(LABEL).arg_true()
        if rows.is_empty():
            continue
        labels = text.gather(rows)
        # What follows itself time and again is a level, as Average is between Good and Poor.
        runs = labels.filter((rows.diff() == 1) & (labels == labels.shift())).rename("label")
        levels = runs.value_counts().filter(pl.col("count") > 2)["label"]
        rows = rows.filter(~labels.is_in(levels.implode())).head(_MOST_ROWS)
        for index, label in zip(rows, text.gather(rows), strict=True):
            if word := re.search(LABEL, label):
                row = Row(lines[index], [label.strip()])
                found.setdefault(index, Labelled(index, row, (word[1] or word[2]).lower()))
    return [found[index] for index in sorted(found)]


@dataclass
class Ledger:
    """Takes pieces in order. Sums have the shape (2, columns): of values, and of cells."""

    sums: Floats | None = None
    labelled: list[Labelled] = field(default_factory=list)
    own: list[Floats] = field(default_factory=list)
    before: list[Floats] = field(default_factory=list)

    @np.errstate(all="ignore")
    def add(self, numbers: Sequence[pl.Series], labelled: Sequence[Labelled]) -> None:
        sums = np.array([[v.sum() for v in numbers], [v.count() for v in numbers]], dtype=float)
        earlier = np.zeros_like(sums) if self.sums is None else self.sums
        self.sums = earlier + sums
        room = min(_MOST_ROWS, _MOST_CELLS // max(len(numbers), 1)) - len(self.labelled)
        if not numbers or not (labelled := labelled[:room]):
            return
        values = np.column_stack([column.to_numpy() for column in numbers])
        own = np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1)
        rows = [row.index for row in labelled]
        self.labelled += labelled
        self.own += list(own[rows])
        self.before += list(earlier + own.cumsum(axis=0)[rows] - own[rows])

    @np.errstate(all="ignore")
    def totals(self) -> list[Row]:
        if not self.labelled or self.sums is None:
            return []
        own = np.array(self.own)
        before = np.array([np.zeros_like(self.sums), *self.before, self.sums])
        spans = np.zeros(len(own), dtype=int)  # how many rows each was found to cover
        # The other labelled rows may all be totals, or some may be data, or a sum may include all.
        for attempt in range(3):
            skipped = (np.ones(len(own)), spans > 0, np.zeros(len(own)))[attempt]
            edges = before.copy()
            edges[2:] -= (own * skipped[:, None, None]).cumsum(axis=0)
            misses = 0
            for n in np.flatnonzero(spans == 0):
                after = edges[n + 1] + own[n] * (1 - skipped[n])
                above = edges[n + 1] - edges[np.r_[0, max(n - _NEIGHBOURS, 0) : n + 1]]
                below = edges[np.r_[n + 2 : min(n + _NEIGHBOURS, len(edges)), -1]] - after
                spans[n] = _rows_covered(self.labelled[n].word, own[n], np.r_[above, below])
                misses = 0 if spans[n] else misses + 1
                if misses > _PATIENCE:
                    break
        return self._believed(spans, data_rows=self.sums[1].max() - len(own))

    def _believed(self, spans: npt.NDArray[np.int_], data_rows: float) -> list[Row]:
        """One row in many may add up by chance, so most of those with its word must."""
        tried = Counter(row.word for row in self.labelled)
        agreeing = Counter(row.word for row, span in zip(self.labelled, spans, strict=True) if span)
        totals: list[Row] = []
        for row, span in zip(self.labelled, spans, strict=True):
            usual = 2 * agreeing[row.word] > tried[row.word] and spans.max() > 1
            grand = span >= max(data_rows, 3) and not re.fullmatch(_MEAN, row.word)
            follows = totals and totals[-1].line == row.row.line - 1
            if (
                (span and usual)
                or grand
                or (follows and re.fullmatch(_OTHER, str(row.row).lower()))
            ):
                totals.append(row.row)
        return totals


def _rows_covered(word: str, own: Floats, spans: Floats) -> int:
    """The length of the longest span that a row adds up or averages, allowing for rounding."""
    filled = own[1] > 0
    values, sums, counts = own[0, filled], spans[:, 0, filled], spans[:, 1, filled]
    if not values.any() or re.fullmatch(_OTHER, word):
        return 0
    size = abs(values)
    decimals = sum(values.round(digits) != values for digits in range(8))
    rounding = 0.51 / 10.0**decimals
    is_sum = abs(sums - values) <= np.minimum(rounding * counts, 0.005 * size) + 1e-9 * size
    is_mean = abs(sums / counts - values) <= np.minimum(rounding, 0.02 * size) + 1e-9 * size
    rows = counts.max(axis=1)
    if re.fullmatch(_MEAN, word):
        agrees = is_mean.all(axis=1)
    else:  # beside its sums, a total may hold a year, a rate or a mean
        most = 2 * ((is_sum | is_mean) & (size > 0)).sum(axis=1) >= (size > 0).sum()
        agrees = np.where(rows > 1, most & (is_sum & (size > 0)).any(axis=1), is_sum.all(axis=1))
    return int(rows[agrees].max(initial=0))
