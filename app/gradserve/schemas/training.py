"""What a user may ask of training."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SkipValidation, model_validator

from gradserve import limits
from gradserve.schemas.base import Input

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"

DatePart = Literal["month", "weekday", "hour"]
Part = Literal[DatePart, "blank"]  # of a cell, as a category
ErrorKind = Literal["classical", "hc3", "cluster", "hac"]
FamilyName = Literal[
    "gaussian", "binomial", "multinomial", "poisson", "gamma", "tweedie", "huber", "quantile"
]
Optimizer = Literal["batch", "momentum", "sgd", "minibatch", "adam"]
Schedule = Literal["constant", "inverse", "cosine"]
StandardErrors = Literal["auto", ErrorKind]
Data = list[dict[str, Any]] | dict[str, list[Any]]


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("a number is needed, not true or false")
    return value


def _as_label(value: object) -> object:
    """true and 1.0 are the labels that such cells have."""
    if isinstance(value, bool | int | float):
        return str(value).lower().removesuffix(".0")
    return value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Label = Annotated[str, BeforeValidator(_as_label)]


class Start(Input):
    """Coefficients to start from, in original units. A term that is not named starts at 0."""

    intercept: Number = 0
    coefficients: dict[str, Number | None] = {}


class WarmStart(Input):
    """Start where another model ended."""

    model: str


class ByTime(Input):
    time: str = Field(description="A date or a number. Later rows are predicted from earlier ones.")


class ByGroup(Input):
    group: str = Field(description="Rows that share its value are held out together.")


class PenaltyOptions(Input):
    strength: Annotated[Number, Field(ge=0, le=1e100)] | Literal["auto"] = "auto"
    l1_ratio: Number = Field(0, ge=0, le=1, description="0 is ridge, 1 is lasso.")


class DescentOptions(Input):
    optimizer: Literal["auto", Optimizer] = Field("auto", description="The kind of step.")
    learning_rate: Annotated[Number, Field(gt=0)] | Literal["auto"] = Field(
        "auto", description="Used exactly as given."
    )
    scaling: Literal["auto", "none", "standardize", "whiten"] = "auto"
    seed: Whole = Field(0, ge=0, lt=2**63, description="Fixes the random start and the folds.")
    max_iterations: Whole | None = Field(
        None, ge=1, le=limits.ITERATIONS, description="By default, enough to converge."
    )
    tolerance: Number | None = Field(
        None, ge=0, description="Stop at a step this small; by default, at rounding. 0 never stops."
    )
    batch_size: Whole | None = Field(None, ge=1, description="Rows a step, for minibatch and adam.")
    epochs: Whole | None = Field(None, ge=1, le=100_000, description="Passes over the rows: 30.")
    schedule: Schedule | None = Field(None, description="How a stochastic descent's rate falls.")

    @property
    def stochastic(self) -> bool:
        return self.optimizer in ("sgd", "minibatch", "adam")


class FamilyOptions(Input):
    family: Literal["auto", FamilyName] = Field("auto", description="auto goes by the target.")
    positive: Label | None = Field(None, description="The label whose probability is predicted.")
    tweedie_power: Number | None = Field(None, gt=1, lt=2, description="By default, 1.5.")
    quantile: Number | None = Field(None, gt=0, lt=1, description="By default, 0.5.")


class TermOptions(Input):
    target: str = Field(description="The column to predict.")
    features: list[str] | None = Field(None, description="By default, every usable column.")
    exclude: list[str] = Field([], description="Columns to leave out.")
    fit_intercept: bool = Field(True, description="false fits through the origin.")
    missing: Literal["impute", "drop", "error"] = Field(
        "impute", description="What to do with blanks."
    )
    categorical: list[str] = Field([], description="Number columns to treat as categories.")
    date_parts: dict[str, list[DatePart]] = Field({}, description='Such as {"sold": ["month"]}.')
    no_trend: list[str] = Field([], description="Dates to use for their parts alone.")
    weights: str | None = Field(None, description="A column of row weights.")
    exposure: str | None = Field(None, description="A column that the mean is proportional to.")
    offset: str | None = Field(None, description="A column that is added on the link's scale.")
    polynomial: dict[str, Annotated[Whole, Field(ge=1, le=20)]] = Field(
        {}, description="The highest power of each column."
    )
    log: list[str] = Field([], description="Columns to take the log of; the target may be one.")
    interactions: list[Annotated[list[str], Field(min_length=2, max_length=4)]] = Field(
        [], description='Such as [["a", "b"], ["hour(sold)", "weekday(sold)"]].'
    )
    splines: list[str] = Field([], description="Numbers or dates to give a smooth curve.")
    knots: dict[str, Annotated[Whole, Field(ge=2, le=100)]] = Field(
        {}, description='For a curve or an interaction, such as {"age": 30, "lat:lon": 16}.'
    )
    pooled: list[str] = Field([], description="Categories whose levels shrink to the average.")
    blank_marks: list[str] = Field([], description="Numbers or dates whose blanks get a term.")
    non_negative: bool = Field(False, description="A prediction below zero becomes zero.")
    validation: Literal["auto", "rows"] | ByTime | ByGroup = Field(
        "auto", description='How rows are held out; also {"time": column} or {"group": column}.'
    )

    @property
    def reserved(self) -> list[str]:
        """The columns that cannot be features, the target first."""
        return [name for name in (self.target, self.weights) if name is not None]


class TrainOptions(DescentOptions, FamilyOptions, TermOptions):
    name: str | None = Field(None, pattern=NAME_PATTERN, description="Numbers the model under it.")
    init: Literal["random", "zeros"] | Start | WarmStart = Field(
        "random", description='Or such as {"model": "rent@2"}.'
    )
    penalty: PenaltyOptions | None = Field(None, description="Its `strength` and `l1_ratio`.")
    bounds: dict[str, Annotated[list[Number | None], Field(min_length=2, max_length=2)]] = Field(
        {}, description='For coefficients, such as {"price": [null, 0]}.'
    )
    auto_terms: bool = Field(False, description="Search for curves, pairs, pooling and a scale.")
    cv_folds: Whole = Field(5, ge=0, le=20, description="0 turns cross-validation off.")
    standard_errors: StandardErrors = Field("auto", description="auto goes by the residuals.")
    promote: Literal["auto", "always", "never"] = Field(
        "auto", description="Whether a version goes live; auto holds a bad one back."
    )

    @property
    def penalised(self) -> bool:
        return self.penalty is not None and self.penalty.strength != 0

    @property
    def over_rows(self) -> bool:
        """Whether, for a family that is not gaussian, descent is to step over the rows."""
        return self.optimizer != "auto" or self.learning_rate != "auto"

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.cv_folds == 1:
            raise ValueError("cv_folds must be 0, for none, or at least 2")
        if self.penalty and self.penalty.strength == "auto" and not self.cv_folds:
            raise ValueError("an automatic penalty strength needs cv_folds of 2 or more")
        if self.auto_terms and not self.cv_folds:
            raise ValueError("auto_terms needs cv_folds of 2 or more")
        if self.penalty and self.penalty.l1_ratio and self.scaling == "whiten":
            raise ValueError("scaling 'whiten' cannot be used with an L1 penalty")
        if self.bounds and self.scaling == "whiten":
            raise ValueError("scaling 'whiten' cannot be used with bounds")
        if any(None not in ends and ends[0] > ends[1] for ends in self.bounds.values()):  # type: ignore[operator]
            raise ValueError("bounds are [lowest, highest], with null for no limit")
        if not self.stochastic and (self.batch_size or self.epochs or self.schedule):
            raise ValueError(
                "batch_size, epochs and schedule need optimizer sgd, minibatch or adam"
            )
        if self.exposure is not None and self.offset is not None:
            raise ValueError("give exposure or offset, not both")
        if self.family != "auto" and (faults := family_faults(self, self.family)):
            raise ValueError(faults[0])
        return self


_FAMILIES_WITH = {
    "positive": ["binomial"],
    "tweedie_power": ["tweedie"],
    "quantile": ["quantile"],
    "exposure": ["poisson", "gamma", "tweedie"],
    "offset": ["poisson", "gamma", "tweedie", "binomial"],
}


def family_faults(options: TrainOptions, family: FamilyName) -> list[str]:
    """Which options mean nothing for a family."""
    faults = [
        f"{name} needs family {' or '.join(families)}"
        for name, families in _FAMILIES_WITH.items()
        if getattr(options, name) is not None and family not in families
    ]
    if options.target in options.log and family not in ("gaussian", "huber", "quantile"):
        faults.append("a log of the target needs family gaussian, huber or quantile")
    if family == "multinomial":
        given = {"bounds": options.bounds, "init by coefficients": isinstance(options.init, Start)}
        faults += [f"{name} cannot be used for multinomial" for name, on in given.items() if on]
    return faults


def numbered_columns(width: int) -> list[str]:
    """The names that the columns of `X` get in training."""
    return [f"x{number}" for number in range(1, width + 1)]


class Inline(Input):
    """Rows sent in the request itself. Their cells are the table reader's to check."""

    data: SkipValidation[Data] | None = Field(None, description="Records, or columns by name.")
    X: list[list[Any]] | None = Field(None, description="Rows of features, with no names.")

    @model_validator(mode="before")
    @classmethod
    def _only_rows(cls, given: object) -> object:
        if cls is Inline and isinstance(given, dict) and given.keys() - {"data", "X"}:
            raise ValueError(
                'the body is {"data": [{…}]}; options such as _interval go in the query'
            )
        return given

    def source(self) -> "RowsRequest":
        return RowsRequest.model_construct(data=self.data, X=self.X, y=getattr(self, "y", None))


class RowsRequest(Inline):
    """Rows sent in the request, or stored before."""

    dataset_id: str | None = None
    y: list[Any] | None = Field(None, description="The target of each row of `X`.")


class TrainRequest(TrainOptions, RowsRequest):
    @model_validator(mode="before")
    @classmethod
    def _arrays_predict_y(cls, given: object) -> object:
        return {"target": "y", **given} if isinstance(given, dict) and given.get("y") else given

    def options(self) -> TrainOptions:
        own: dict[str, Any] = {name: getattr(self, name) for name in TrainOptions.model_fields}
        return TrainOptions.model_construct(**own)


class RetrainRequest(TrainRequest):
    """New rows, and the options to change. Those left out stay; null restores a default."""

    target: str = Field("", description="The column to predict.")


class DatasetRequest(Inline):
    y: list[Any] | None = Field(None, description="The target of each row of `X`.")
    path: str | None = Field(None, max_length=1000, description="Under GRADSERVE_IMPORT_URL.")
    name: str | None = Field(None, max_length=255)
    append_to: str | None = Field(None, description="A dataset whose rows are to come first.")
