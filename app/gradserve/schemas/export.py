"""A model written out, so that it can predict elsewhere."""

from typing import Literal

from pydantic import Field

from gradserve.schemas.base import Note, Schema, if_any
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.training import FamilyName, Part


class NumberVariable(Schema):
    """A number, or a date in days since 1970."""

    kind: Literal["number"] = "number"
    column: str
    mean: float = Field(description="Stands in for a blank, before any log.")
    low: float
    high: float
    log: bool


class CurveVariable(Schema):
    """A number or a date, as quadratic B-splines that are flat past the outer knots."""

    kind: Literal["curve"] = "curve"
    column: str
    mean: float = Field(description="Stands in for a blank, before any log.")
    log: bool
    knots: list[float] = Field(description="After any log.")


class PooledVariable(Schema):
    """Like a category, but any other level is in none of them, which is the average."""

    kind: Literal["pooled"] = "pooled"
    column: str
    part: Part | None
    levels: list[str | None] = Field(description="null is the level of blanks.")


class CategoryVariable(Schema):
    """A column's labels, or one part of its dates."""

    kind: Literal["category"] = "category"
    column: str
    part: Part | None
    levels: list[str | None] = Field(description="null is the level of blanks.")
    shares: list[float] = Field(description="A blank with no level is in each by this much.")


class FeatureReading(Schema):
    """What training took a feature's cells to mean."""

    blanks: list[float | str] = Field(description="Numbers and texts that stand for a blank.")
    unit: str | None = Field(description="Of a number. `h:mm` is a time, in seconds.")
    spellings: dict[str, str] = Field(
        description="The level of a cell, as it is or else in lower case with no final full stop."
    )


class PowerFactor(Schema):
    variable: int = Field(description="A place in `variables`, from 0.")
    power: int


class LevelFactor(Schema):
    """1 where the variable has this level, and 0 where it has another."""

    variable: int = Field(description="A place in `variables`, from 0.")
    level: str | None


class SplineFactor(Schema):
    variable: int = Field(description="A place in `variables`, from 0.")
    spline: int = Field(description="Which of the curve's B-splines, from 0.")


Factor = PowerFactor | LevelFactor | SplineFactor
Variable = NumberVariable | CategoryVariable | CurveVariable | PooledVariable


class ExportedTerm(Schema):
    name: str
    coefficient: float | list[float] = Field(description="For `softmax`, one for each class.")
    factors: list[Factor]


class Export(Schema):
    """The prediction is the intercept plus each term's coefficient times all of its factors."""

    format: Literal[1, 2] = Field(1, description="2 if it has `classes`.")
    model_id: str
    name: str | None
    version: int | None
    target: str
    log_target: bool = Field(description="Whether the prediction is e to the power of the sum.")
    family: FamilyName | None = if_any("Unless it is gaussian.")
    link: Literal["identity", "log", "logit", "softmax"] | None = if_any()
    classes: list[str] | None = if_any("For `logit`, the sum is the log odds of the second.")
    features: dict[str, ColumnType]
    readings: dict[str, FeatureReading] | None = if_any()
    non_negative: bool | None = if_any("If so, a prediction below zero becomes zero.")
    fills_blanks: bool = Field(description="If false, a row with a blank has no prediction.")
    variables: list[Variable]
    intercept: float | list[float]
    terms: list[ExportedTerm]
    notes: list[Note]
