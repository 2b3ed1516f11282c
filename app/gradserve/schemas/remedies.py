"""What can be done about a problem or a note, as data that a program can offer or act on."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from gradserve.errors import quoted


class Remedy(BaseModel):
    model_config = ConfigDict(frozen=True)

    action: Literal["read", "train", "keep", "predict", "pin", "unpin", "list"] = Field(
        description="Read the file, train or predict again; keep the note's columns as features; "
        "pin the version or unpin its name; or list what there is."
    )
    label: str
    options: dict[str, Any] = Field({}, description="To add to those given. Lists are joined.")
    choose: list[str] = Field([], description="Options whose values only the user can know.")
    replaces: str = Field("", description="The words of the message that say the same.")


_READING = re.compile(
    "`(separator|decimal|encoding|header|header_row|keep_totals|sheet|date_format|missing_values"
    "|types)`"
)
_LEFT_OUT = ("id_column", "row_index", "nearly_unique", "group_column", "constant")
_FAMILY = re.compile(r"(?:\. Try family|, or set family to) (\w+)(?=\.$)")
_DEFAULT_DESCENT = {
    **dict.fromkeys(("optimizer", "learning_rate", "scaling"), "auto"),
    **dict.fromkeys(("max_iterations", "tolerance", "batch_size", "epochs", "schedule")),
}


def remedies_for(code: str, message: str, columns: list[str]) -> list[Remedy]:
    remedies = list(_by_code(code, message, columns))
    # The reader names the options that bear on its decision, and they vary within one code.
    if named := list(dict.fromkeys(_READING.findall(message))):
        label = "Choose a sheet" if named == ["sheet"] else "Change how it is read"
        remedies.append(Remedy(action="read", label=label, choose=named))
    return remedies


def _by_code(code: str, message: str, columns: list[str]) -> Iterator[Remedy]:
    def remedy(action: Any, label: str, words: str = "", /, **options: object) -> Remedy:
        said = re.search(words, message)
        return Remedy(action=action, label=label, options=options, replaces=said[0] if said else "")

    named = quoted(*columns, most=2)
    match code:
        case _ if code in _LEFT_OUT and (words := " Name it in features to keep it.") in message:
            yield remedy("keep", f"Keep {named}", words)
        case "unreadable_column" if columns and message.endswith("with exclude."):
            yield remedy("train", f"Leave out {named}", r" Or leave [^.]*\.$", exclude=columns)
        case "possible_codes":
            words = r" To give each its own effect, name it in `categorical`\."
            yield remedy("train", f"Use {named} as a category", words, categorical=columns)
        case "missing_values" if "set missing to" in message:
            yield remedy("train", "Fill the blanks", r" Fill them, or set .*$", missing="impute")
            yield remedy("train", "Drop their rows", missing="drop")
        case "more_terms_than_rows" | "overfit":
            words = r', such as \{"strength": "auto"\},'
            yield remedy("train", "Add a penalty", words, penalty={"strength": "auto"})
        case "diverged" | "not_converged":
            yield remedy("train", "Let descent set itself", **_DEFAULT_DESCENT)
        case "below_zero" | "wrong_column_type" if hint := _FAMILY.search(message):
            yield remedy("train", f"Use the {hint[1]} family", re.escape(hint[0]), family=hint[1])
        case "no_groups":
            words = remedy("train", "", r" Name them: .*$").replaces
            yield Remedy(action="train", label="Name groups", choose=["validation"], replaces=words)
        case "log_target":
            yield remedy("predict", "Predict the mean", "; _estimate=mean [^.]*", _estimate="mean")
        case "unseen_category":
            words = r" _unseen=average predicts with the average level\."
            yield remedy("predict", "Use the average level", words, _unseen="average")
        case "not_live":
            yield remedy("pin", "Make it live", r" PUT /names/\S+ can pin it\.")
        case "version_pinned":
            yield remedy("unpin", "Unpin it", r" Pin another, or unpin, by PUT .*$")
        case "model_not_found" | "dataset_not_found":
            kind = code.removesuffix("_not_found")
            yield remedy("list", f"See all {kind}s", r" GET /\w+ lists them\.$")
