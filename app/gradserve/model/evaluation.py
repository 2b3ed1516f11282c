"""A model's errors on other rows whose outcomes are known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gradserve.errors import Invalid
from gradserve.features.design import outcomes_in
from gradserve.features.encoding import Encoding
from gradserve.model.findings import Findings
from gradserve.model.prediction import Predictor, Scores
from gradserve.regression.design import Floats
from gradserve.regression.judging.metrics import finite
from gradserve.regression.judging.scores import Tally, tally
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.predictions import Confusion, Evaluation


@dataclass(frozen=True)
class Misses:
    """Sums over some rows, which add up across pieces."""

    seen: int
    tally: Tally  # of those that have an outcome and a prediction
    covered: int
    findings: Findings

    def __add__(self, later: "Misses") -> "Misses":
        findings = Findings()
        findings.extend(self.findings, 0)
        findings.extend(later.findings, self.seen)
        sums = self.seen + later.seen, self.tally + later.tally, self.covered + later.covered
        return Misses(*sums, findings)


def columns_judged(encoding: Encoding) -> dict[str, ColumnType]:
    """The features and the target."""
    return {**encoding.types, encoding.target.column: encoding.outcome.type}


def misses_of(outcomes: Floats, means: Floats) -> Floats:
    """How far each row is off. For classes, the square is Brier's score."""
    if means.ndim == 1:
        return abs(outcomes - means)
    seen = outcomes[:, None] == np.arange(means.shape[1])
    return np.linalg.norm(seen - means, axis=1) + 0 * outcomes  # type: ignore[no-any-return]


def means_of(encoding: Encoding, scores: Scores) -> Floats:
    by_class = encoding.outcome.name == "multinomial"
    return (
        scores.probabilities
        if by_class and scores.probabilities is not None
        else scores.predictions
    )


@np.errstate(all="ignore")
def errors_of(predictor: Predictor, piece: pl.DataFrame) -> Misses:
    encoding, options = predictor.model.encoding, predictor.options
    strict = options.unseen == "error" and "unseen" in options.model_fields_set
    scores = predictor.score_piece(piece) if strict else predictor.score_every_row(piece)
    outcomes, family = outcomes_in(encoding, piece), encoding.outcome.family
    known = ~np.isnan(outcomes - scores.predictions)
    lower, upper = scores.bounds or (np.nan, np.nan)
    eta = (scores.predictions if family.link == "identity" else scores.linear)[known]
    own = tally(family, outcomes[known], eta, np.ones(len(eta)), encoding.target.mean)
    covered = int(((lower <= outcomes) & (outcomes <= upper)).sum())
    return Misses(piece.height, own, covered, scores.findings)


def evaluation_of(
    model_id: str, predictor: Predictor, errors: Misses, notes: list[Note]
) -> Evaluation:
    notes = [*predictor.notes(errors.findings), *notes]
    own, outcome = errors.tally, predictor.model.encoding.outcome
    if not own.rows:
        why = f" {notes[0].message}" if notes else ""
        raise Invalid("no_rows", f"No row has both an outcome and a prediction.{why}")
    if skipped := errors.seen - own.rows:
        why = "no label that the model knows" if outcome.classes else "no outcome"
        message = f"Dropped {skipped:,} of {errors.seen:,} rows, with {why} or no prediction."
        notes.append(Note(code="rows_dropped", message=message))
    scores = {"rmse": own.rmse, "mae": own.mae, "r2": own.r2} | own.of_family(
        outcome.family, own.weight
    )
    counts = own.confusion.round().astype(int).tolist()
    return Evaluation(
        model_id=model_id,
        rows=own.rows,
        **{name: finite(value) for name, value in scores.items()},
        confusion=Confusion(labels=outcome.classes, counts=counts) if outcome.classes else None,
        level=predictor.options.interval or 0,
        interval_coverage=errors.covered / own.rows if predictor.model.has_intervals else None,
        notes=notes,
    )
