"""Writing for a person. Names, levels and messages hold users' text, which must stay text."""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from gradserve.errors import printable

Json = dict[str, Any]

_SCORES = ("rows", "r2", "adjusted_r2", "rmse")
_HELD_OUT = ("rows", "rmse", "mae", "r2", "baseline_rmse")


def show(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2))  # all but printable ASCII is escaped


def tell(line: str) -> None:
    """On standard error, which keeps it out of a pipe."""
    sys.stdout.flush()
    print(printable(line), file=sys.stderr)


def tell_notes(notes: Iterable[Mapping[str, str]]) -> None:
    for note in notes:
        tell(f"{'warning' if note['severity'] == 'warning' else 'note'}: {note['message']}")


def model_table(models: list[Json]) -> list[str]:
    rows = [
        ["id", "name", "status", "target", "rows", "held-out rmse", "held-out r2", "created", ""]
    ]
    for model in models:
        metrics = model["metrics"] or {}
        held_out = model["validation"] or {}
        figures = (metrics.get("rows"), held_out.get("rmse"), held_out.get("r2"))
        cells = (
            model["id"],
            _version(model),
            model["status"],
            model["target"],
            *figures,
        )
        rows.append([*map(spelt, cells), model["created_at"][:19] + "Z", "live" * model["live"]])
    return aligned(rows)


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def model_lines(model: Json) -> list[str]:
    title = f"{_version(model)} ({model['id']})" if model["name"] else model["id"]
    lines = [f"Model {title} predicts {model['target']}: {model['status']}."]
    if training := model["training"]:
        outcome = "converged" if training["converged"] else "had not converged"
        lines.append(f"Descent {outcome} after {training['iterations']:,} iterations.")
    if metrics := model["metrics"]:
        lines.append(", ".join(f"{name} {spelt(metrics[name])}" for name in _SCORES))
    if metrics and model["family"] != "gaussian":
        own = (name for name in metrics if f"cv_{name}" in metrics and name not in _SCORES)
        figures = (
            f"{name} {spelt(metrics[name])} (held out {spelt(metrics[f'cv_{name}'])})"
            for name in own
        )
        lines.append(f"Family {model['family']}: {', '.join(figures)}")
    if held_out := model["validation"]:
        by = held_out["by"] + (f" ({held_out['column']})" if held_out["column"] else "")
        lines.append(
            f"Held out by {by}: " + ", ".join(f"{n} {spelt(held_out[n])}" for n in _HELD_OUT)
        )
    if choices := (model.get("search") or {}).get("choices"):
        lines.append(f"Chose: {', '.join(map(_choice, choices))}")
    return lines


def _choice(choice: Json) -> str:
    gain = f" ({choice['gain']:.1%})" if choice["gain"] else ""
    return f"{choice['kind']} {spelt(choice['name'])}{gain}"


def _version(model: Json) -> str | None:
    return f"{model['name']}@{model['version']}" if model["name"] else None


def spelt(value: str | float | None) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else printable(str(value))
