"""What every schema shares."""

from collections.abc import Iterable
from operator import not_
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, computed_field

from gradserve.errors import quoted
from gradserve.schemas.remedies import Remedy, remedies_for

Item = TypeVar("Item")


class Schema(BaseModel):
    """Something that the service says."""

    model_config = ConfigDict(frozen=True)


def if_any(description: str | None = None) -> Any:
    """A field that only some models have, and that is left out for the others."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Input(BaseModel):
    """Something that a user says. A misspelt field is refused, since ignoring it would mislead."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


# The codes of notes that cast doubt on a result. The others only tell what was decided.
WARNINGS = frozenset(
    {
        *("not_converged", "no_better_than_mean", "overfit", "exact_fit", "constant_target"),
        *("below_zero", "separation", "not_live", "too_few_rows", "out_of_range"),
        *("unseen_category", "missing_values", "log_domain", "overflow"),
        *("sentinels", "unreadable_column", "possible_totals", "possible_century"),
    }
)


def _severity(note: dict[str, Any]) -> Literal["warning", "info"]:
    return "warning" if note.get("code") in WARNINGS else "info"


class Note(Schema):
    """Something that the service decided for the user, or that the user should know."""

    code: str
    message: str
    columns: list[str] = []
    severity: Literal["warning", "info"] = Field(default_factory=_severity)

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def remedies(self) -> list[Remedy]:
        return remedies_for(self.code, self.message, self.columns)


def gathered(notes: Iterable[Note]) -> list[Note]:
    """One note of each kind, with the warnings first."""
    kinds: dict[str, list[Note]] = {}
    for note in notes:
        kinds.setdefault(note.code, []).append(note)
    return sorted(map(_joined, kinds.values()), key=lambda note: note.severity != "warning")


def _joined(notes: list[Note]) -> Note:
    if len(notes) == 1:
        return notes[0]
    in_brief = [note for note in notes[2:] if note.columns] if len(notes) > 3 else []
    messages = [
        note.message for note in notes[:2] + [n for n in notes[2:] if not (in_brief and n.columns)]
    ]
    if in_brief:
        messages.append(f"The like holds for {quoted(*(note.columns[0] for note in in_brief))}.")
    columns = list(dict.fromkeys(name for note in notes for name in note.columns))
    severity = max(note.severity for note in notes)
    return Note(code=notes[0].code, message=" ".join(messages), columns=columns, severity=severity)


class Failure(Schema):
    """Why a job failed."""

    code: str
    detail: str

    @computed_field(exclude_if=not_)  # type: ignore[prop-decorator]
    @property
    def remedies(self) -> list[Remedy]:
        return remedies_for(self.code, self.detail, [])


class ProblemDetails(Schema):
    """An error, as RFC 9457 describes it."""

    title: str
    status: int
    code: str = Field(description="Stable: programs may branch on it.")
    detail: str = Field(description="The cause, and what to do about it.")
    remedies: list[Remedy] = Field([], exclude_if=not_)


class Page(Schema, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass as `cursor` for the next page; null on the last.")
