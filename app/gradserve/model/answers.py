"""A model's scores in the shapes that answers take: as columns, as one row, and as many."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gradserve.features.outcome import Outcome
from gradserve.model.prediction import Scores

Column = NDArray[Any]  # of numbers with NaN for no answer, or of text with None


def labels_of(outcome: Outcome, scores: Scores) -> Column:
    """The likeliest class of each row."""
    likeliest = scores.predictions > 0.5 if outcome.name == "binomial" else scores.predictions
    codes = np.where(np.isnan(scores.predictions), -1, likeliest).astype(np.intp)
    return np.array([*outcome.classes, None], dtype=object)[codes]


def outputs_of(outcome: Outcome, scores: Scores) -> dict[str, Column]:
    """`probabilities` has a column for each class."""
    outputs: dict[str, Column] = {"prediction": scores.predictions}
    if scores.probabilities is not None:
        outputs |= {"label": labels_of(outcome, scores), "probabilities": scores.probabilities}
        if outcome.name == "multinomial":
            outputs["prediction"] = outputs["label"]
    if scores.bounds:
        outputs |= {"lower": scores.bounds[0], "upper": scores.bounds[1]}
    return outputs


def columns_of(outcome: Outcome, scores: Scores) -> dict[str, Column]:
    """For a scored file."""
    columns: dict[str, Column] = {}
    for name, values in outputs_of(outcome, scores).items():
        names = [f"probability:{label}" for label in outcome.classes] if values.ndim > 1 else [name]
        columns |= zip(names, np.atleast_2d(values.T), strict=True)
    if scores.contributions is not None:
        columns["baseline"] = np.broadcast_to(scores.baseline, len(scores.predictions))
        columns |= {f"contribution:{name}": part for name, part in scores.contributions.items()}
    return columns


def one_row(outcome: Outcome, scores: Scores) -> dict[str, Any]:
    """The fields of `schemas.Prediction` that hold scores."""
    answer: dict[str, Any] = {"prediction": scores.predictions[0]}
    if scores.probabilities is not None:
        chances = scores.probabilities[0].tolist()
        answer["label"] = label = outcome.classes[chances.index(max(chances))]
        answer["probabilities"] = dict(zip(outcome.classes, chances, strict=True))
        if outcome.name == "multinomial":
            answer["prediction"] = label
    if scores.bounds:
        answer |= {"lower": scores.bounds[0][0], "upper": scores.bounds[1][0]}
    if scores.contributions is not None:
        contributions = {name: parts[0] for name, parts in scores.contributions.items()}
        answer |= {"baseline": np.ravel(scores.baseline)[0], "contributions": contributions}
    return answer


def many_rows(outcome: Outcome, scores: Scores) -> dict[str, Any]:
    """The same of `schemas.Predictions`."""
    plural = {"prediction": "predictions", "label": "labels"}
    answer: dict[str, Any] = {
        plural.get(name, name): values.tolist() if values.dtype == object else values
        for name, values in outputs_of(outcome, scores).items()
    }
    if scores.probabilities is not None:
        answer["probabilities"] = _records(outcome.classes, scores.probabilities)
    if (parts := scores.contributions) is not None:
        table = np.reshape(list(parts.values()), (len(parts), len(scores.predictions))).T
        answer |= {"baseline": scores.baseline, "contributions": _records(list(parts), table)}
    return answer


def _records(names: list[str], table: Column) -> list[dict[str, float]]:
    return [dict(zip(names, row, strict=True)) for row in table.tolist()]
