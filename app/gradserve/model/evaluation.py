"""A model's errors on other rows whose outcomes are known."""

import math
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from gradserve.errors import Invalid
from gradserve.features.cells import numbers_in
from gradserve.model.findings import Findings
from gradserve.model.prediction import Predictor
from gradserve.regression.metrics import finite
from gradserve.schemas.base import Note
from gradserve.schemas.predictions import Evaluation


@dataclass(frozen=True)
class Errors:
    """Sums over some rows, which add up across pieces."""

    seen: int = 0
    rows: int = 0  # that have an outcome and a prediction
    squared: float = 0
    absolute: float = 0
    covered: int = 0
    shifted: float = 0  # outcomes less the training mean, which keeps their variance accurate
    shifted_squared: float = 0
    findings: Findings = field(default_factory=Findings)

    def __add__(self, later: "Errors") -> "Errors":
        findings = Findings()
        findings.extend(self.findings, 0)
        findings.extend(later.findings, self.seen)
        sums = {
            name: value + vars(later)[name]
            for name, value in vars(self).items()
            if name != "findings"
        }
        return Errors(**sums, findings=findings)


@np.errstate(over="ignore", invalid="ignore")
def errors_of(predictor: Predictor, piece: pl.DataFrame) -> Errors:
    target, options = predictor.model.encoding.target, predictor.options
    strict = options.unseen == "error" and "unseen" in options.model_fields_set
    scores = predictor.score_piece(piece) if strict else predictor.score_every_row(piece)
    outcomes = numbers_in(piece.get_column(target.column))
    known = ~np.isnan(outcomes - scores.predictions)
    misses, shifted = (outcomes - scores.predictions)[known], outcomes[known] - target.mean
    lower, upper = scores.bounds or (np.nan, np.nan)
    return Errors(
        seen=piece.height,
        rows=len(misses),
        squared=float(misses @ misses),
        absolute=float(abs(misses).sum()),
        covered=int(((lower <= outcomes) & (outcomes <= upper)).sum()),
        shifted=float(shifted.sum()),
        shifted_squared=float(shifted @ shifted),
        findings=scores.findings,
    )


def evaluation_of(
    model_id: str, predictor: Predictor, errors: Errors, notes: list[Note]
) -> Evaluation:
    notes = [*predictor.notes(errors.findings), *notes]
    if not errors.rows:
        why = f" {notes[0].message}" if notes else ""
        raise Invalid("no_rows", f"No row has both an outcome and a prediction.{why}")
    if skipped := errors.seen - errors.rows:
        message = f"Dropped {skipped:,} of {errors.seen:,} rows, with no outcome or no prediction."
        notes.append(Note(code="rows_dropped", message=message))
    variation = errors.shifted_squared - errors.shifted * (errors.shifted / errors.rows)
    varies = variation > 1e-14 * errors.shifted_squared
    return Evaluation(
        model_id=model_id,
        rows=errors.rows,
        rmse=finite(math.sqrt(errors.squared / errors.rows)),
        mae=finite(errors.absolute / errors.rows),
        r2=finite(1 - errors.squared / variation) if varies else None,
        level=predictor.options.interval or 0,
        interval_coverage=errors.covered / errors.rows if predictor.model.has_intervals else None,
        notes=notes,
    )
