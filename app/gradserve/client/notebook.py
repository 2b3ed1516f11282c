"""A model as HTML. Names and levels are users' text, so every cell is escaped."""

from collections.abc import Mapping
from html import escape
from typing import Any

from gradserve.schemas.models import Model


def html_of(model: Model, summary: str) -> str:
    title = f"{model.name}@{model.version}" if model.name else model.id
    document = model.model_dump()
    scores = [_table(document[part]) for part in ("validation", "metrics") if document.get(part)]
    messages = [model.error.detail] if model.error else []
    messages += [note.message for note in model.notes if note.message not in summary]
    return (
        f"<p><b>{escape(title)}</b> predicts <b>{escape(model.target)}</b>: {model.status}.</p>"
        f"{''.join(scores)}<pre>{escape(summary)}</pre>"
        f"<ul>{''.join(f'<li>{escape(message)}</li>' for message in messages)}</ul>"
    )


def _table(figures: Mapping[str, Any]) -> str:
    shown = {
        name: f"{value:.6g}" if isinstance(value, float) else escape(str(value))
        for name, value in figures.items()
        if isinstance(value, str | int | float)
    }
    names = "".join(f"<th>{name}</th>" for name in shown)
    values = "".join(f"<td>{value}</td>" for value in shown.values())
    return f"<table><tr>{names}</tr><tr>{values}</tr></table>"
