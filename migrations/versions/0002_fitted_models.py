"""A model's parts hold all of the fitted value, and a warm start has a column of its own."""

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
    *(sa.column(name, sa.JSON) for name in ("options", "result", "warm_start")),
)
parts = sa.table(
    "parts", sa.column("model_id"), sa.column("name"), sa.column("content", sa.LargeBinary)
)


def upgrade() -> None:
    op.add_column("models", sa.Column("warm_start", sa.JSON))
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
    options = dict(model.options)
    return {"warm_start": options.pop("start", None), "options": options}


def _parts(model: Any, old: dict[str, bytes]) -> dict[str, bytes]:
    arrays = {name: dict(np.load(io.BytesIO(old[name]))) for name in old.keys() - {"encoding"}}
    if path := arrays.get("path"):
        path["terms"] = json.loads(path["terms"].tobytes())
    if model.status != "ready":
        return {name: _pack(own) for name, own in arrays.items()}
    objective, result = arrays.pop("geometry"), model.result
    objective |= {name: objective[name].tolist() for name in ("intercept", "penalty")}
    coefficients = result["coefficients"]
    caveats = [note for note in result["notes"] if note["code"] == "not_converged"]
    # The encoding lacks the columns that dropped out, and the coefficients of those are null.
    slopes = [coefficients[term] or 0.0 for term in _terms(json.loads(old["encoding"]))]
    formula = {"intercept": result["intercept"], "slopes": np.array(slopes), "caveats": caveats}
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
    statistics = {
        "weight": float(objective.pop("weight")),
        "freedom": result["metrics"]["rows"] - len(objective["terms"]) - objective["intercept"],
        "sigma": sigma or 0.0,
        "robust_root": root,
        "standard_errors": model.options["standard_errors"],
        "why_not": why_not,
    }
    arrays |= {"objective": objective, "formula": formula, "statistics": statistics}
    return {"encoding": old["encoding"], **{name: _pack(own) for name, own in arrays.items()}}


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
