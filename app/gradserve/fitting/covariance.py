"""How far the coefficients could be off."""

from operator import add

from gradserve.fitting.progress import Report
from gradserve.fitting.rows import Readable, Rows
from gradserve.fitting.summarising import Summarised
from gradserve.model.fitted import FittedModel
from gradserve.regression.design import Floats
from gradserve.regression.inference import Whitener, hc3_root, hc3_weighted
from gradserve.regression.moments import Moments, moments
from gradserve.regression.objective import Objective


def hc3(
    rows: Rows, table: Summarised, objective: Objective, model: FittedModel, report: Report
) -> Floats | None:
    """One more pass, since HC3 needs each row's residual and leverage."""
    reader, basis, weight = table.reader, table.folds.basis, table.summary.weight
    whitener = Whitener.of(objective, len(model.slopes))

    def filling(piece: Readable) -> Moments:
        own, _ = reader(piece)
        return moments(hc3_weighted(own, whitener, weight, model.linear(own.design)), basis)[0]

    total = rows.reduce(reader.selection.columns, filling, add, report)
    return hc3_root(total, basis, objective, weight)
