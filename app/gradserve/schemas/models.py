"""Models, and what can be read from them."""

import math
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import Field

from gradserve.schemas.base import Failure, Input, Note, Schema, if_any
from gradserve.schemas.predictions import Evaluation
from gradserve.schemas.training import ErrorKind, FamilyName, Optimizer, Schedule

Status = Literal["queued", "training", "ready", "failed", "cancelled"]
StopReason = Literal["small_step", "max_iterations", "diverged"]
ChoiceKind = Literal[
    "pooled", "non_negative", "date_part", "no_trend", "blank_mark",
    "curve", "pair", "knots", "scale",
]  # fmt: skip


class Training(Schema):
    iterations: int
    stop_reason: StopReason
    converged: bool = Field(description="Whether `distance_to_optimum` is at most 1e-6.")
    distance_to_optimum: float | None
    optimizer: Literal["newton", Optimizer]
    scaling: Literal["none", "standardize", "whiten"]
    learning_rate: float
    max_learning_rate: float = Field(description="Above this, descent diverges.")
    excess_cost: float | None = if_any("How far the cost ended above the least, as a share of it.")
    passes: float | None = if_any("Over the rows. Where it is absent, each iteration is one.")
    batch_size: int | None = if_any()
    schedule: Schedule | None = if_any()
    seconds: float = Field(description="The whole job, from reading the rows to the last figure.")


class Metrics(Schema):
    rows: int
    cost: float | None = None
    sse: float | None = None
    mse: float | None = None
    rmse: float | None = None
    r2: float | None = None
    adjusted_r2: float | None = None
    sigma2: float | None = None
    residual_std_error: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None
    cv_rmse: float | None = None
    cv_r2: float | None = None
    baseline_rmse: float | None = Field(None, description="The error of predicting the mean.")
    deviance: float | None = if_any()
    cv_deviance: float | None = if_any()
    baseline_deviance: float | None = if_any()
    log_loss: float | None = if_any()
    cv_log_loss: float | None = if_any()
    baseline_log_loss: float | None = if_any()
    auc: float | None = if_any()
    cv_auc: float | None = if_any()
    baseline_auc: float | None = if_any()
    accuracy: float | None = if_any()
    cv_accuracy: float | None = if_any()
    baseline_accuracy: float | None = if_any()
    brier: float | None = if_any()
    cv_brier: float | None = if_any()
    baseline_brier: float | None = if_any()
    pinball_loss: float | None = if_any()
    cv_pinball_loss: float | None = if_any()
    baseline_pinball_loss: float | None = if_any()
    mae: float | None = if_any()
    cv_mae: float | None = if_any()
    baseline_mae: float | None = if_any()
    median_error: float | None = if_any()
    cv_median_error: float | None = if_any()
    baseline_median_error: float | None = if_any()
    scale: float | None = if_any("Huber's: residuals past 1.345 times this count as wild.")

    def errors(self) -> "Errors":
        """By the measure that suits the family."""
        measures = ("log_loss", "deviance", "pinball_loss", "mae")
        name = next((name for name in measures if getattr(self, name) is not None), "rmse")
        if self.mae and self.median_error and self.mae > 5 * self.median_error:
            name = "median_error"  # wild rows decide every mean
        values = (getattr(self, prefix + name) for prefix in ("", "cv_", "baseline_"))
        own, held_out, baseline = (math.nan if value is None else value for value in values)
        power = 0.5 if name in ("log_loss", "deviance") else 1
        return Errors(
            "error" if name == "rmse" else name.replace("_", " "), own, held_out, baseline, power
        )


class Errors(NamedTuple):
    """NaN where there is none."""

    name: str
    own: float
    held_out: float
    baseline: float
    power: float  # which makes them grow as a typical residual does

    @property
    def against_baseline(self) -> float:
        return self.held_out / self.baseline if self.baseline > 0 else math.nan

    @property
    def against_own(self) -> float:
        return (self.held_out / self.own) ** self.power if self.own > 0 else math.nan


class Validation(Schema):
    """Errors on rows that were held out, in the target's own units."""

    by: Literal["rows", "time", "group"]
    column: str | None
    rows: int = Field(description="That were scored. By time, the earlier half is not.")
    rmse: float | None
    mae: float | None
    r2: float | None
    baseline_rmse: float | None = Field(description="The error of predicting the mean.")


class PathPoint(Schema):
    strength: float
    cv_rmse: float
    cv_loss: float | None = if_any("The mean loss, for a family that is not gaussian.")
    nonzero: int


class FittedPenalty(Schema):
    strength: float
    l1_ratio: float
    path: list[PathPoint] | None = Field(None, description="The strengths that `auto` tried.")


class ClassCoefficients(Schema):
    label: str
    intercept: float
    coefficients: dict[str, float | None]


class Shrunk(Schema):
    """A curve, a pooled category, or an interaction with either."""

    name: str
    terms: int
    effective_terms: float = Field(description="The degrees of freedom that its penalty leaves.")
    std_dev: float | None = Field(None, description="Of the true effects of pooled levels.")


class Choice(Schema):
    kind: ChoiceKind
    name: str
    gain: float | None = Field(
        description="The share by which it lowered the held-out error; null for a safeguard."
    )


class Search(Schema):
    """What `auto_terms` chose, in order."""

    rows: int = Field(description="In the sample that it searched on.")
    choices: list[Choice]
    optimism: float = Field(
        description="Held-out errors were multiplied by this, to undo the luck of choosing."
    )


class Result(Schema):
    """What a job adds to its model."""

    notes: list[Note] = []
    features: list[str] = []
    family: FamilyName = "gaussian"
    positive: str | None = if_any("The label whose probability a binomial model predicts.")
    intercept: float | None = None
    coefficients: dict[str, float | None] | None = None
    classes: list[ClassCoefficients] | None = if_any("In their place, for a multinomial model.")
    training: Training | None = None
    metrics: Metrics | None = None
    validation: Validation | None = None
    penalty: FittedPenalty | None = None
    shrunk: list[Shrunk] | None = if_any()
    search: Search | None = if_any()
    previous: Evaluation | None = Field(
        None, description="After a retrain, how the old model did on the new rows."
    )


class Model(Result):
    id: str
    name: str | None
    version: int | None
    dataset_id: str
    created_at: datetime
    status: Status
    progress: float
    error: Failure | None
    target: str
    options: dict[str, Any]
    live: bool = Field(False, description="Whether its name answers with this version now.")
    why_not_live: str | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "training")


class History(Schema):
    """Entry 0 is the start. Past 10,000 iterations it is thinned, and keeps the last."""

    iteration: list[int] = []
    cost: list[float] = []
    gradient_norm: list[float] = []
    step_size: list[float] = []
    path_iteration: list[int] | None = Field(None, description="Where the path was recorded.")
    intercept: list[float] | None = None
    coefficients: dict[str, list[float]] | None = None


class TermSummary(Schema):
    label: str | None = if_any("The class, in a multinomial model.")
    term: str
    estimate: float | None
    std_error: float | None = None
    t: float | None = None
    p: float | None = None
    lower: float | None = None
    upper: float | None = None
    standardized: float | None = None
    vif: float | None = None
    odds_ratio: float | None = if_any()
    rate_ratio: float | None = if_any()
    ratio_lower: float | None = if_any()
    ratio_upper: float | None = if_any()


class ModelSummary(Schema):
    terms: list[TermSummary]
    level: float
    standard_errors: ErrorKind
    why: str | None = Field(None, description="Why the errors are of that kind.")
    clusters: int | None = None
    lags: int | None = Field(None, description="Of the Newey–West errors, `hac`.")
    df_tests: int | None = Field(
        None, description="Under `cluster` and `hac`, fewer than `df_residual`."
    )
    f_statistic: float | None
    f_p_value: float | None
    df_residual: int | None
    notes: list[Note] = Field(description="Why a figure is null.")


class Name(Schema):
    name: str
    version: int | None = Field(description="The live version.")
    model_id: str | None
    pinned: bool


class Pin(Input):
    version: int | None = Field(ge=1, lt=2**31, description="null follows the newest good version.")
