"""Models, and what can be read from them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from gradserve.schemas.base import Failure, Input, Note, Schema
from gradserve.schemas.training import ErrorKind

Status = Literal["queued", "training", "ready", "failed", "cancelled"]
StopReason = Literal["small_step", "max_iterations", "diverged"]


class Training(Schema):
    iterations: int
    stop_reason: StopReason
    converged: bool = Field(description="Whether `distance_to_optimum` is at most 1e-6.")
    distance_to_optimum: float | None
    optimizer: Literal["batch", "momentum"]
    scaling: Literal["none", "standardize", "whiten"]
    learning_rate: float
    max_learning_rate: float = Field(description="Above this, descent diverges.")
    seconds: float = Field(description="The whole job, from reading the rows to the last figure.")


class Metrics(Schema):
    rows: int
    cost: float | None
    sse: float | None
    mse: float | None
    rmse: float | None
    r2: float | None
    adjusted_r2: float | None
    sigma2: float | None
    residual_std_error: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    cv_rmse: float | None = None
    cv_r2: float | None = None
    baseline_rmse: float | None = Field(None, description="The error of predicting the mean.")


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
    nonzero: int


class FittedPenalty(Schema):
    strength: float
    l1_ratio: float
    path: list[PathPoint] | None = Field(None, description="The strengths that `auto` tried.")


class Result(Schema):
    """What a job adds to its model."""

    notes: list[Note] = []
    features: list[str] = []
    intercept: float | None = None
    coefficients: dict[str, float | None] | None = None
    training: Training | None = None
    metrics: Metrics | None = None
    validation: Validation | None = None
    penalty: FittedPenalty | None = None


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
    term: str
    estimate: float | None
    std_error: float | None = None
    t: float | None = None
    p: float | None = None
    lower: float | None = None
    upper: float | None = None
    standardized: float | None = None
    vif: float | None = None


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
