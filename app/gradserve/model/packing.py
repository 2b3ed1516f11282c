"""The stored form of a model's parts: JSON, or named arrays in NumPy's .npz. Never a pickle."""

import io
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
import orjson

from gradserve.features.encoding import Encoding
from gradserve.model.distributions import Distributions
from gradserve.model.fitted import FittedModel, Sample, Statistics
from gradserve.regression.descent.history import Trajectory
from gradserve.regression.judging.inference import Covariance
from gradserve.regression.judging.intervals import Calibration
from gradserve.regression.optima.objective import Objective, Penalty
from gradserve.schemas.base import Note

FORMAT = 2

Parts = dict[str, bytes]
Fetch = Callable[[str], bytes]  # a part by its name


def pack(values: Mapping[str, object]) -> bytes:
    """Whatever is no array goes into one of JSON."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    about = orjson.dumps({name: values[name] for name in values.keys() - arrays}, default=float)
    arrays |= {"format": np.array(FORMAT), "about": np.frombuffer(about, np.uint8)}
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def unpack(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content), allow_pickle=False) as file:
        arrays = {name: file[name] for name in file if name != "format"}
    about: dict[str, Any] = orjson.loads(arrays.pop("about").tobytes())
    return arrays | about


def trajectory_parts(trajectory: Trajectory) -> Parts:
    path = {"rows": trajectory.path, "terms": trajectory.terms}
    return {"history": pack({"rows": trajectory.figures}), "path": pack(path)}


def model_parts(model: FittedModel) -> Parts:
    assert model.statistics and model.distributions
    statistics = model.statistics
    local, curvature = statistics.local or (None, None)
    formula = {"intercept": model.intercept, "slopes": model.slopes, "smearing": model.smearing}
    formula["effects"] = model.effects
    beside = {"weight": statistics.weight, "std_devs": statistics.std_devs}
    return {
        "encoding": model.encoding.model_dump_json().encode(),
        "formula": pack(formula | {"caveats": [note.model_dump() for note in model.caveats]}),
        "objective": pack(_fields(statistics.objective)),
        "local": pack(_fields(local) | {"curvature": curvature} if local else {}),
        "covariance": pack(vars(statistics.covariance) | beside),
        "calibration": pack(asdict(statistics.calibration) if statistics.calibration else {}),
        "sample": pack(vars(statistics.sample)),
        "distributions": model.distributions.model_dump_json().encode(),
    }


def model_from(fetch: Fetch) -> FittedModel:
    """Without its statistics."""
    formula = unpack(fetch("formula"))
    formula["caveats"] = [Note(**note) for note in formula["caveats"]]
    if distributions := fetch("distributions"):
        formula["distributions"] = Distributions.model_validate_json(distributions)
    return FittedModel(Encoding.model_validate_json(fetch("encoding")), **formula)


def statistics_from(fetch: Fetch) -> Statistics:
    local = unpack(fetch("local"))
    curvature = local.pop("curvature", None)
    covariance, calibration = unpack(fetch("covariance")), unpack(fetch("calibration"))
    std_devs = covariance.pop("std_devs", {})
    return Statistics(
        _objective(unpack(fetch("objective"))),
        covariance.pop("weight"),
        Covariance(**covariance),
        Calibration(**calibration) if calibration else None,
        Sample(**unpack(fetch("sample"))),
        (_objective(local), curvature) if local else None,
        std_devs,
    )


def _fields(objective: Objective) -> dict[str, Any]:
    """Its bounds are not kept: nothing that is done with a fitted model needs them."""
    fields = {name: getattr(objective, name) for name in ("terms", "intercept", "means", "scales")}
    factor = objective.factor.T[np.tri(len(objective.factor), dtype=bool)]
    shrunk = {"shrinkage": objective.shrinkage, "spared": objective.spared}
    return fields | shrunk | {"factor": factor, "penalty": astuple(objective.penalty)}


def _objective(fields: dict[str, Any]) -> Objective:
    lower = np.zeros((size := len(fields["means"]), size))
    lower[np.tri(size, dtype=bool)] = fields["factor"]
    fields.update(factor=lower.T, penalty=Penalty(*fields["penalty"]))
    return Objective(**fields)
