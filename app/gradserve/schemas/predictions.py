"""Predictions and evaluations."""

from typing import Literal

from pydantic import Field

from gradserve.schemas.base import Input, Note, Schema, if_any

ARROW = "application/vnd.apache.arrow.stream"  # the media type of predictions as typed columns


class PredictOptions(Input):
    """On the wire these start with an underscore, so that they cannot collide with a column."""

    interval: float | None = Field(
        None, alias="_interval", gt=0, lt=1, description="Adds `lower` and `upper` at this level."
    )
    interval_of: Literal["observation", "mean"] = Field("observation", alias="_interval_of")
    estimate: Literal["median", "mean"] = Field(
        "median", alias="_estimate", description="For a logged target. Only means add up."
    )
    explain: bool = Field(False, alias="_explain", description="Adds each feature's contribution.")
    unseen: Literal["error", "average"] = Field(
        "error", alias="_unseen", description="What to do with a category that training never saw."
    )


class Prediction(Schema):
    prediction: float | str = Field(description="The mean; for multinomial, the likeliest label.")
    label: str | None = None
    probabilities: dict[str, float] | None = None
    model_id: str
    notes: list[Note]
    lower: float | None = None
    upper: float | None = None
    baseline: float | None = None
    contributions: dict[str, float | None] | None = None


class Predictions(Schema):
    predictions: list[float | str | None] = Field(description="null where a note gives the reason.")
    labels: list[str | None] | None = None
    probabilities: list[dict[str, float | None]] | None = None
    model_id: str
    notes: list[Note]
    lower: list[float | None] | None = None
    upper: list[float | None] | None = None
    baseline: float | list[float | None] | None = None
    contributions: list[dict[str, float | None]] | None = None


class Difference(Schema):
    """This model's error less the other's, with its confidence limits. Below 0, this is better."""

    estimate: float | None
    lower: float | None
    upper: float | None


class Comparison(Schema):
    """Another model's errors on the same rows."""

    model_id: str
    rmse: float | None
    mae: float | None
    rmse_difference: Difference
    mae_difference: Difference
    verdict: Literal["better", "worse", "unclear"] = Field(
        description="On this model, by the limits of `rmse_difference`."
    )


class Confusion(Schema):
    labels: list[str]
    counts: list[list[int]] = Field(description="A row for each actual label, by predicted one.")


class Evaluation(Schema):
    model_id: str
    rows: int = Field(description="Those that have an outcome.")
    rmse: float | None
    mae: float | None
    r2: float | None
    deviance: float | None = if_any()
    log_loss: float | None = if_any()
    auc: float | None = if_any()
    accuracy: float | None = if_any()
    brier: float | None = if_any()
    pinball_loss: float | None = if_any()
    confusion: Confusion | None = if_any()
    level: float
    interval_coverage: float | None = Field(description="The share of outcomes in the interval.")
    notes: list[Note]
    comparison: Comparison | None = None
