"""What every schema shares."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")


class Schema(BaseModel):
    """Something that the service says."""

    model_config = ConfigDict(frozen=True)


class Input(BaseModel):
    """Something that a user says. A misspelt field is refused, since ignoring it would mislead."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Note(Schema):
    """Something that the service decided for the user, or that the user should know."""

    code: str
    message: str
    columns: list[str] = []


class Failure(Schema):
    """Why a job failed."""

    code: str
    detail: str


class ProblemDetails(Schema):
    """An error, as RFC 9457 describes it."""

    title: str
    status: int
    code: str = Field(description="Stable: programs may branch on it.")
    detail: str = Field(description="The cause, and what to do about it.")


class Page(Schema, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass as `cursor` for the next page; null on the last.")
