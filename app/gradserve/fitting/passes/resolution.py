"""What a summary can tell from rounding, where large offsets or extreme weights bear on that."""

from dataclasses import replace

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.features.survey import LARGEST, SMALLEST
from gradserve.fitting.passes.reading import Encoded
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Report
from gradserve.regression.optima.objective import objective_of
from gradserve.regression.sums.moments import Basis, Moments, moments
from gradserve.regression.sums.summary import Summary
from gradserve.schemas.training import TrainOptions

UNEVEN = 1e6  # weights closer than this cost a summary at most three digits
FAINT = 1e-9  # a term with less of its own than this, for its size, keeps under seven digits


def resolved(table: Summarised, options: TrainOptions, report: Report) -> Summarised:
    """The table with what its cells show of their rounding, unless its weights hide a column."""
    table = replace(table, summary=table.summary.knowing(table.sample.rows))
    if options.weights is not None:
        _check_weights(table, options, options.weights, report)
    return table


def _check_weights(table: Summarised, options: TrainOptions, name: str, report: Report) -> None:
    def lost(summary: Summary) -> set[tuple[float, int]]:
        """The columns that seem to follow from others, by each of two standards."""
        return {
            (share, column)
            for share in (0, FAINT)
            for column in objective_of(
                replace(summary, noise=np.maximum(summary.noise, share * summary.reach)),
                options.fit_intercept,
                options.penalised,
            )[1]
        }

    [weights] = (column for column in table.rows.profiles if column.name == name)
    least, greatest = table.sample.rows.each_weight.min(), weights.high or 0
    if not SMALLEST < greatest < LARGEST:
        detail = f"{quoted(name)} reaches {greatest:g}. Rescale it to between 1e-100 and 1e100."
        raise Invalid("extreme_weights", detail)
    if greatest < UNEVEN * least or not (hidden := lost(table.summary)):
        return
    if hidden := hidden - lost(_unweighted(table, report)):
        encoding = table.reader.encoding
        names = [*encoding.terms, encoding.target.name]
        detail = (
            f"The weights in {quoted(name)} are too uneven, from {least:g} to {greatest:g}. Beside "
            "the heaviest rows, what the others say of "
            f"{quoted(*(names[column] for column in sorted({c for _, c in hidden})))} is lost in "
            "rounding. Bring the weights closer together."
        )
        raise Invalid("extreme_weights", detail)


def _unweighted(table: Summarised, report: Report) -> Summary:
    def sums(own: Encoded, basis: Basis) -> list[Moments]:
        return moments(replace(own.rows, weights=None), basis)

    basis = Basis(table.basis.order, table.basis.shift)
    return table.again(sums, basis, report).summary.knowing(table.sample.rows)
