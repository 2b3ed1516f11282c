"""Judging a model on other rows: its errors, how it compares with another, and drift."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from gradserve.errors import Invalid, quoted
from gradserve.fitting.rows import Rows
from gradserve.model.comparison import Pairs, comparison_of, pairs_of
from gradserve.model.drift import counts_of, drift_of, training_of
from gradserve.model.evaluation import Misses, columns_judged, errors_of, evaluation_of
from gradserve.model.fitted import FittedModel
from gradserve.model.prediction import Predictor
from gradserve.schemas.drift import Drift
from gradserve.schemas.models import Model
from gradserve.schemas.predictions import Evaluation
from gradserve.service.backend import Backend
from gradserve.service.datasets.uploads import Upload
from gradserve.service.registry.cache import ReadyModel
from gradserve.service.serving.totals import Work, add_up, add_up_stored


def evaluate(
    backend: Backend, model_id: str, predictor: Predictor, rows: Upload | Rows | str
) -> Evaluation:
    """The predictor's options give the level."""
    encoding = predictor.model.encoding
    work = Work(columns_judged(encoding), encoding.conventions, partial(errors_of, predictor))
    if isinstance(rows, Rows):
        return evaluation_of(model_id, predictor, add_up_stored(rows, work), [])
    return evaluation_of(model_id, predictor, *add_up(backend, rows, work))


def compare(
    backend: Backend, model: Model, predictor: Predictor, other: ReadyModel, rows: Upload | str
) -> Evaluation:
    if model.target != other.model.target:
        detail = f"One predicts {quoted(model.target)}, and the other {quoted(other.model.target)}."
        raise Invalid("targets_differ", f"The models cannot be compared. {detail}")
    types = columns_judged(other.fitted.encoding) | columns_judged(predictor.model.encoding)
    splits = [each.validation for each in (model, other.model) if each.validation]
    group = next((split.column for split in splits if split.by == "group"), None)
    both = partial(_both, predictor, other.fitted, group)
    like = predictor.model.encoding.conventions
    like = like.with_columns(other.fitted.encoding.conventions.columns | like.columns)
    total, notes = add_up(backend, rows, Work(types, like, both, None if group in types else group))
    evaluation = evaluation_of(model.id, predictor, total.errors, notes)
    independent = all(split.by == "rows" for split in splits)
    comparison = comparison_of(other.model.id, total.pairs, evaluation.level, independent)
    return evaluation.model_copy(update={"comparison": comparison})


def drift(backend: Backend, ready: ReadyModel, rows: Upload | str) -> Drift:
    training = training_of(*ready)
    encoding = ready.fitted.encoding
    work = Work(encoding.types, encoding.conventions, partial(counts_of, ready.fitted, training))
    return drift_of(ready.model.id, training, *add_up(backend, rows, work))


@dataclass(frozen=True)
class _Both:
    errors: Misses
    pairs: Pairs

    def __add__(self, later: "_Both") -> "_Both":
        return _Both(self.errors + later.errors, self.pairs + later.pairs)


def _both(own: Predictor, other: FittedModel, group: str | None, piece: pl.DataFrame) -> _Both:
    groups = piece.get_column(group) if group in piece.columns else None
    return _Both(errors_of(own, piece), pairs_of(own.model, other, piece, groups))
