"""How far some rows lie from those that a model was trained on."""

from pydantic import Field

from gradserve.schemas.base import Note, Schema


class Shift(Schema):
    drifted: bool = Field(description="Whether it has moved by 0.1 or more, and beyond chance.")
    distance: float | None = Field(
        description="From 0 to 1: the largest gap between the shares of training rows and of these "
        "that lie in one range of values, have one set of levels, or are blank."
    )
    blank: float = Field(description="A share of the rows, as are the next two.")
    unseen: float
    out_of_range: float
    mean: float | None = None
    training_mean: float | None = None


class Drift(Schema):
    model_id: str
    rows: int
    drifted: list[str] = Field(description="The features that have really moved, worst first.")
    features: dict[str, Shift]
    prediction: Shift | None = Field(description="Its distance leaves out the effect of dates.")
    notes: list[Note]
