"""What training would do, and a model's equation: what the page needs beyond the rest."""

from pydantic import Field

from gradserve.schemas.base import Note, Schema
from gradserve.schemas.training import FamilyName


class Target(Schema):
    name: str
    problem: str | None = Field(description="Why it cannot be predicted.")


class Targets(Schema):
    targets: list[Target]
    suggested: str | None


class TrainingPlan(Schema):
    features: list[str] = Field(description="Those that training would begin with.")
    reasons: dict[str, str] = Field(description="Why a column is left out, unless it is named.")
    pooled: list[str] = Field([], description="Features that are pooled, asked for or not.")
    family: FamilyName | None = None
    classes: list[str] = Field([], description="Of two, the second is the positive one.")
    problem: Note | None = Field(None, description="Why training would be refused.")


class Summand(Schema):
    term: str
    coefficient: float | None = Field(description="null for a curve or a pool, taken as a whole.")


class Sum(Schema):
    label: str | None = Field(description="The class, in a multinomial model.")
    intercept: float
    terms: list[Summand] = Field(description="Those that matter most, in the model's order.")
    more: int = Field(description="Terms that are not shown.")


class Equation(Schema):
    sums: list[Sum]
