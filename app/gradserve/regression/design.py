"""The design matrix X, stored so that a category costs one number a row, whatever its levels."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

CROWDED = 16  # columns for each one that a row touches, below which BLAS beats sparse products


@dataclass(frozen=True, slots=True)
class Design:
    """X as a sparse block beside a dense one. Column i of the two is term `order[i]`."""

    places: Indices  # (rows, m): the sparse columns that each row touches
    values: Floats  # (rows, m): and what it holds there
    dense: Floats  # (rows, d)
    order: Indices  # (terms,)
    offset: Floats | None = None  # what is added to X·β as it is
    # (rows, pools): places among the effects of categories too large to be terms, or -1 for none
    levels: Indices | None = None

    @property
    def sparse_width(self) -> int:
        return len(self.order) - int(self.dense.shape[1])

    @property
    def is_crowded(self) -> bool:
        """Whether products of the sparse block are quicker once it is dense, as with curves."""
        each = int(self.places.shape[1])
        return each > 2 and each * CROWDED > self.sparse_width

    def sparse(self) -> csr_array[np.float64]:
        rows, each = self.places.shape
        parts = (self.values.ravel(), self.places.ravel(), np.arange(rows + 1) * each)
        return csr_array(parts, shape=(rows, self.sparse_width))

    def __matmul__(self, by_term: Floats) -> Floats:
        """X·β for a vector β, or X·M for a matrix with a row for each term."""
        if not (width := self.sparse_width):
            return self.dense @ by_term
        product: Floats = self.dense @ by_term[self.order[width:]]
        own = by_term[self.order[:width]]
        if by_term.ndim == 1:
            product += np.einsum("nm,nm->n", self.values, own[self.places])
        elif self.is_crowded and by_term.shape[1] > CROWDED:
            product += self.sparse().toarray() @ own
        else:
            product += np.asarray(self.sparse() @ own)
        return product

    def pooled(self, effects: Floats) -> Floats:
        """Each row's effect in each pool."""
        assert self.levels is not None
        return np.where(self.levels < 0, 0, effects[self.levels])

    def transposed(self, by_row: Floats) -> Floats:
        """Xᵀ·M, for a matrix with a row for each row."""
        product = np.empty((len(self.order), by_row.shape[1]))
        product[self.order[self.sparse_width :]] = self.dense.T @ by_row
        if self.sparse_width:
            product[self.order[: self.sparse_width]] = np.asarray(self.sparse().T @ by_row)
        return product

    def __getitem__(self, rows: slice | Indices) -> "Design":
        # Each column stays contiguous, which is quicker both to gather and to use.
        dense = self.dense[rows] if isinstance(rows, slice) else self.dense.T.take(rows, axis=1).T
        offset = None if self.offset is None else self.offset[rows]
        levels = None if self.levels is None else self.levels[rows]
        return Design(self.places[rows], self.values[rows], dense, self.order, offset, levels)


@dataclass(frozen=True)
class Observations:
    """Rows to learn from."""

    design: Design
    target: Floats
    weights: Floats | None = None

    @classmethod
    def joined(cls, parts: list["Observations"]) -> "Observations":
        def each(field: Callable[["Observations"], Any]) -> Any:
            return None if field(parts[0]) is None else np.concatenate(list(map(field, parts)))

        places, values, dense, offset, target, weights = (
            each(attrgetter(name))
            for name in (
                "design.places",
                "design.values",
                "design.dense",
                "design.offset",
                "target",
                "weights",
            )
        )
        return cls(Design(places, values, dense, parts[0].design.order, offset), target, weights)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def each_weight(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def __getitem__(self, rows: slice | Indices) -> "Observations":
        weights = None if self.weights is None else self.weights[rows]
        return Observations(self.design[rows], self.target[rows], weights)


class Coefficients(NamedTuple):
    """For a multinomial model, the intercept and each slope are a row with one for each class."""

    intercept: Any
    slopes: Floats
    effects: Floats | None = None  # of the levels of large pools

    def linear(self, design: Design) -> Floats:
        linear: Floats = design @ self.slopes + self.intercept
        if self.effects is not None:
            linear += design.pooled(self.effects).sum(axis=1)
        return linear if design.offset is None else linear + design.offset

    def among(self, terms: Indices, width: int) -> "Coefficients":
        """With a slope of 0 for each of `width` terms that is not one of these."""
        slopes = np.zeros(width)
        slopes[terms] = self.slopes + 0.0  # no −0
        return Coefficients(self.intercept, slopes)


def chunks(rows: int, width: int) -> list[slice]:
    """Runs of rows for which a dense matrix of this width takes about 16 MB."""
    size = max(1, 2_000_000 // max(width, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def triangular(rows: Floats) -> Floats:
    """The upper triangular R with RᵀR = rowsᵀrows."""
    return np.asarray(np.linalg.qr(rows, mode="r"))
