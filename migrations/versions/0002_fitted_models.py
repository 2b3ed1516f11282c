"""Parts hold all of a fitted model. A warm start and a reason for holding back get columns."""

import io
import json
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

models = sa.table(
    "models",
    sa.column("id"),
    sa.column("status"),
    sa.column("promoted", sa.Boolean),
    sa.column("held_back"),
    *(sa.column(name, sa.JSON) for name in ("options", "result", "warm_start")),
)
parts = sa.table(
    "parts", sa.column("model_id"), sa.column("name"), sa.column("content", sa.LargeBinary)
)


def upgrade() -> None:
    op.add_column("models", sa.Column("warm_start", sa.JSON))
    op.add_column("models", sa.Column("held_back", sa.Text))
    connection = op.get_bind()
    for model_id in connection.scalars(sa.select(models.c.id)).all():
        row, own = models.c.id == model_id, parts.c.model_id == model_id
        model = connection.execute(models.select().where(row)).one()
        connection.execute(models.update().where(row).values(_record(model)))
        stored = connection.execute(sa.select(parts.c.name, parts.c.content).where(own))
        converted = _parts(model, {part.name: part.content for part in stored})
        connection.execute(parts.delete().where(own))
        for name, content in converted.items():
            connection.execute(parts.insert().values(model_id=model_id, name=name, content=content))


def _record(model: Any) -> dict[str, Any]:
    """Its options gain those that describe what was done, so that they can be posted again."""
    options, result = (
        model.options | {"validation": "rows", "promote": "auto", "family": "gaussian"},
        dict(model.result),
    )
    told = [note["message"] for note in result["notes"] if note["code"] == "not_live"]
    result["notes"] = [note for note in result["notes"] if note["code"] != "not_live"]
    metrics = result["metrics"]
    if metrics and metrics["cv_rmse"] is not None and options["target"] not in options["log"]:
        result["validation"] = {
            "by": "rows",
            "column": None,
            "mae": None,
            **{name: metrics[name] for name in ("rows", "baseline_rmse")},
            **{name: metrics[f"cv_{name}"] for name in ("rmse", "r2")},
        }
    reason = told[0].partition(": ")[2].rpartition(". PUT")[0] if told else None
    return {
        "warm_start": options.pop("start", None),
        "options": options,
        "result": result,
        "held_back": None if model.promoted else reason,
    }


def _parts(model: Any, old: dict[str, bytes]) -> dict[str, bytes]:
    arrays = {name: dict(np.load(io.BytesIO(old[name]))) for name in old.keys() - {"encoding"}}
    if path := arrays.get("path"):
        path["terms"] = json.loads(path["terms"].tobytes())
    if model.status != "ready":
        return {name: _pack(own) for name, own in arrays.items()}
    objective, result = arrays.pop("geometry"), model.result
    objective |= {name: objective[name].tolist() for name in ("intercept", "penalty")}
    coefficients, encoding = result["coefficients"], json.loads(old["encoding"])
    width = encoding.pop("array_width")
    encoding |= {"format": 2, "matrices": [[f"x{n + 1}" for n in range(width)]] if width else []}
    caveats = [note for note in result["notes"] if note["code"] == "not_converged"]
    # The encoding lacks the columns that dropped out, and the coefficients of those are null.
    slopes = [coefficients[term] or 0.0 for term in _terms(encoding)]
    formula = {"intercept": result["intercept"], "slopes": np.array(slopes), "caveats": caveats}
    if encoding["target"]["log"]:
        actual, fitted = (np.logaddexp.reduce(arrays["sample"][n]) for n in ("actual", "fitted"))
        formula["smearing"] = float(np.exp(np.clip(actual - fitted, -700, 700)))
    root, sigma = objective.pop("robust_root", None), result["metrics"]["residual_std_error"]
    why_not = None
    if result["penalty"]:
        why_not = "a penalty biases the coefficients on purpose"
    elif caveats:
        why_not = "descent did not converge"
    elif sigma is None:
        why_not = "there are no degrees of freedom left: as many coefficients as rows"
    elif model.options["standard_errors"] == "hc3" and root is None:
        why_not = "HC3 is undefined where one row decides a coefficient"
    freedom = result["metrics"]["rows"] - len(objective["terms"]) - objective["intercept"]
    covariance = {
        "weight": float(objective.pop("weight")),
        "kind": model.options["standard_errors"],
        "why": why_not or ("they were the default" if root is None else "the options say so"),
        "freedom": 0 if why_not else freedom,
        "sigma": sigma or 0.0,
        "root": root,
    }
    arrays |= {"objective": objective, "formula": formula, "covariance": covariance}
    arrays["calibration"] = arrays["local"] = {}
    packed = {name: _pack(own) for name, own in arrays.items()}
    return packed | {"encoding": json.dumps(encoding).encode(), "distributions": b""}


def _terms(encoding: dict[str, Any]) -> list[str]:
    terms: list[str] = []
    for block in encoding["blocks"]:
        names: list[list[str]] = [[]]
        for variable in (encoding["variables"][index] for index in block["variables"]):
            names = [[*name, part] for name in names for part in _spellings(variable, block)]
        terms += map(":".join, names)
    return terms


def _spellings(variable: dict[str, Any], block: dict[str, Any]) -> list[str]:
    column = variable["column"]
    if "levels" not in variable:
        name = f"log({column})" if variable["log"] else column
        return [f"{name}^{block['power']}" if block["power"] > 1 else name]
    name = f"{variable['part']}({column})" if variable["part"] else column
    levels = variable["levels"][block["first_level"] :]
    return [f"{name}={'(blank)' if level is None else level}" for level in levels]


def _pack(values: dict[str, Any]) -> bytes:
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    about = json.dumps({name: values[name] for name in values.keys() - arrays}).encode()
    arrays |= {"format": np.array(2), "about": np.frombuffer(about, np.uint8)}
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()
