"""The stored form of a model's parts: JSON, or named arrays in NumPy's .npz. Never a pickle."""

import io
from dataclasses import dataclass

import numpy as np

from gradserve.regression.design import Floats
from gradserve.regression.objective import Objective, Penalty

FORMAT = 1


def pack(**arrays: object) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, format=FORMAT, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def unpack(content: bytes) -> dict[str, Floats]:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


@dataclass(frozen=True)
class Geometry:
    """The cost that a model descended, from which every figure of inference follows."""

    objective: Objective
    weight: float
    robust_root: Floats | None

    def pack(self) -> bytes:
        objective = self.objective
        return pack(
            terms=objective.terms,
            intercept=objective.intercept,
            means=objective.means,
            factor=objective.factor.T[np.tri(len(objective.factor), dtype=bool)],
            scales=objective.scales,
            penalty=[objective.penalty.strength, objective.penalty.l1_ratio],
            weight=self.weight,
            **({} if self.robust_root is None else {"robust_root": self.robust_root}),
        )

    @classmethod
    def unpack(cls, content: bytes) -> "Geometry":
        arrays = unpack(content)
        size = len(arrays["means"])
        lower = np.zeros((size, size))
        lower[np.tri(size, dtype=bool)] = arrays["factor"]
        objective = Objective(
            arrays["terms"].astype(np.intp),
            bool(arrays["intercept"]),
            arrays["means"],
            lower.T,
            arrays["scales"],
            Penalty(*arrays["penalty"].tolist()),
        )
        return cls(objective, float(arrays["weight"]), arrays.get("robust_root"))
