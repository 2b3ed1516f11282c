"""The best that a model can do with no features: where descent starts, and what it must beat."""

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from gradserve.features.design import outcomes_of
from gradserve.features.encoding import Encoding
from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.regression.design import Coefficients, Floats


@dataclass(frozen=True)
class Baselines:
    table: Summarised
    sums: Floats  # for each cell, the weight of each class; or the exposure, then the outcomes

    @classmethod
    def of(cls, table: Summarised, report: Report) -> "Baselines":
        work = partial(_sums, table.reader.encoding, table.reader.split.cells)
        return cls(table, table.reduce(work, add, report))

    def fitted_to(self, cells: list[int] | None = None) -> Coefficients:
        encoding = self.table.reader.encoding
        outcome = encoding.outcome
        sums = self.sums[slice(None) if cells is None else cells].sum(0)
        slopes = np.zeros(len(encoding.terms))
        if outcome.family.robust:
            rows = self.table.sample.among(cells)
            rows = rows if len(rows) else self.table.sample.rows
            share = outcome.parameter or 0.5
            shifted = rows.target - Coefficients(0, slopes).linear(rows.design)
            level = np.quantile(shifted, share, weights=rows.each_weight, method="inverted_cdf")
            return Coefficients(float(level), slopes)
        if outcome.name == "gaussian" and not encoding.target.log:
            return Coefficients(sums[1] / sums[0], slopes)
        # A class that these cells lack counts as half a row.
        logs = np.log(np.where(sums > 0, sums, sums.sum() / (2 * self.table.summary.rows)))
        if outcome.name == "multinomial":
            return Coefficients(logs - logs.mean(), np.zeros((len(slopes), len(logs))))
        return Coefficients(float(logs[1] - logs[0]), slopes)


def _sums(encoding: Encoding, cells: int, own: Encoded) -> Floats:
    rows, classes = own.rows, len(encoding.outcome.classes)
    if classes:
        pairs = own.cells * classes + rows.target.astype(np.intp)
        return (
            np.bincount(pairs, rows.each_weight, cells * classes)
            .reshape(cells, classes)
            .astype(float)
        )
    exposure = 1 if rows.design.offset is None else np.exp(rows.design.offset)
    amounts = (exposure, outcomes_of(encoding, rows.target))
    return np.column_stack([np.bincount(own.cells, rows.each_weight * a, cells) for a in amounts])
