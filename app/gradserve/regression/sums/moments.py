"""Sums of products of the columns A = [sparse | 1 | dense | y]: all that is read from the rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, block_diag, solve_triangular
from scipy.sparse import csr_array

from gradserve.regression.design import Design, Floats, Indices, Observations, chunks

# Up to this many indicators are simply made dense in a second pass, where they are then resolved
# as finely as any other column.
FEW_INDICATORS = 64

# Each column says how to make a new column from those of a basis.
Transform = csr_array[np.float64] | Floats


@dataclass(frozen=True)
class Basis:
    """The columns that a pass multiplies, in place of A's own.

    Products square the condition number, so they are taken of columns that are as near to
    orthogonal as is known. At first that means only subtracting `shift`, a typical row. A second
    pass uses [S | E] with A = [S | E]·M and M = [[I, shear], [0, triangle]].
    """

    order: Indices  # as in Design
    shift: Floats  # of the dense columns and y
    shear: Floats | None = None
    triangle: Floats | None = None

    @classmethod
    def around(cls, typical: Design, target: float) -> "Basis":
        return cls(typical.order, np.append(typical.dense[0], target))

    @property
    def constant(self) -> int:
        """The place of the column of ones in A."""
        return len(self.order) + 1 - len(self.shift)

    @property
    def columns(self) -> Indices:
        """The place in A of 1, of each term in turn, and of y."""
        places = np.argsort(self.order)
        places += places >= self.constant
        return np.concatenate([[self.constant], places, [len(places) + 1]])

    @property
    def shifts(self) -> Floats:
        """The shift of each term in turn, and of y."""
        return np.append(np.zeros(self.constant + 1), self.shift)[self.columns[1:]]

    def refined(self, gram: Floats) -> "Basis":
        """The basis in which columns with these products are nearly orthonormal."""
        size = np.sqrt(np.diag(gram))
        size[size == 0] = 1
        # The addition outweighs rounding in the products, so even dependent columns factorise.
        lifted = gram / np.outer(size, size) + 1e-13 * len(gram) * np.eye(len(gram))
        upper = np.linalg.cholesky(lifted, upper=True) * size
        s = self.constant if self.constant > FEW_INDICATORS else 0
        shear = solve_triangular(upper[:s, :s], upper[:s, s:])
        return replace(self, shear=shear, triangle=upper[s:, s:].copy())

    def change(self) -> Transform:
        """M, with its columns in the order 1, terms, y."""
        size = len(self.order) + 2
        if self.shear is None or self.triangle is None:
            return csr_array((np.ones(size), (self.columns, np.arange(size))))
        matrix = np.eye(size)
        matrix[:, len(self.shear) :] = np.vstack([self.shear, self.triangle])
        return matrix[:, self.columns]


@dataclass(frozen=True)
class Moments:
    """AᵀWA in blocks, for a basis. The moments of two sets of rows add up to those of both."""

    rows: int
    log_weight: float  # Σ log w, for the likelihood
    sparse: csr_array[np.float64] | Floats | None
    mixed: Floats
    dense: Floats

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.rows + other.rows,
            self.log_weight + other.log_weight,
            None if self.sparse is None or other.sparse is None else self.sparse + other.sparse,  # type: ignore[arg-type]
            self.mixed + other.mixed,
            self.dense + other.dense,
        )

    def gram(self) -> Floats:
        if self.sparse is None:
            return self.dense
        among = self.sparse if isinstance(self.sparse, np.ndarray) else self.sparse.toarray()
        return np.block([[among, self.mixed], [self.mixed.T, self.dense]])

    def sum_of_squares(self, combination: Floats) -> float:
        """Σw(A·combination)²."""
        sparse, dense = np.split(combination, [len(self.mixed)])
        total = dense @ self.dense @ dense + 2 * sparse @ self.mixed @ dense
        return float(total if self.sparse is None else total + sparse @ (self.sparse @ sparse))

    def gram_of(self, columns: Transform) -> Floats:
        return np.asarray(columns.T @ (columns.T @ self.gram()).T)


def moments(rows: Observations, basis: Basis, groups: list[Indices] | None = None) -> list[Moments]:
    """The moments of each group of rows; by default, of all as one group."""
    sparse, dense = basis_columns(rows, basis)
    logs = np.zeros(len(rows))
    if rows.weights is not None:
        root = np.sqrt(rows.weights)
        np.log(rows.weights, out=logs, where=rows.weights > 0)
        dense *= root
        sparse = None if sparse is None else csr_array(sparse.multiply(root[:, None]))
    products = _crowded_products if sparse is not None and rows.design.is_crowded else _products
    if groups is None:
        return [products(sparse, dense, logs)]
    return [
        products(None if sparse is None else sparse[group], dense.take(group, axis=1), logs[group])
        for group in groups
    ]


def basis_columns(rows: Observations, basis: Basis) -> tuple[csr_array[np.float64] | None, Floats]:
    """S and Eᵀ. The transpose keeps each column contiguous, as it is in a piece."""
    design = rows.design
    dense = np.empty((len(basis.shift) + 1, len(rows)))
    dense[0] = 1
    np.subtract(design.dense.T, basis.shift[:-1, None], out=dense[1:-1])
    np.subtract(rows.target, basis.shift[-1], out=dense[-1])
    sparse = design.sparse() if design.sparse_width else None
    if basis.shear is None or basis.triangle is None:
        return sparse, dense
    if sparse is not None and len(basis.shear):
        dense -= np.asarray(sparse @ basis.shear).T
    elif sparse is not None:
        dense, sparse = np.vstack([sparse.T.toarray(), dense]), None
    return sparse, blas.dtrsm(1, basis.triangle, dense.T, side=1, overwrite_b=True).T  # ·triangle⁻¹


def _products(sparse: csr_array[np.float64] | None, dense: Floats, logs: Floats) -> Moments:
    among, mixed = None, np.empty((0, len(dense)))
    if sparse is not None:
        among, mixed = sparse.T.tocsr() @ sparse, np.asarray(sparse.T @ dense.T)
    return Moments(len(logs), float(logs.sum()), among, mixed, dense @ dense.T)


def _crowded_products(sparse: csr_array[np.float64] | None, dense: Floats, logs: Floats) -> Moments:
    assert sparse is not None
    width = sparse.shape[1]
    among, mixed = np.zeros((width, width)), np.zeros((width, len(dense)))
    for rows in chunks(len(logs), width):
        filled = sparse[rows].toarray()
        among += filled.T @ filled
        mixed += filled.T @ dense[:, rows].T
    return Moments(len(logs), float(logs.sum()), among, mixed, dense @ dense.T)


def centring(basis: Basis, terms: Indices, means: Floats, scaling: Floats) -> Transform:
    """How to make 1, the centred and scaled terms, and centred y from a basis's columns.

    `scaling` is a factor for each term, or a matrix that mixes them.
    """
    places = np.concatenate([[0], terms + 1, [len(basis.order) + 1]])
    offsets = basis.shifts[places[1:] - 1] - means
    stretch = np.concatenate([[1], scaling if scaling.ndim == 1 else np.ones(len(terms)), [1]])
    # Each new column is a stretched old one, plus enough of the ones to centre it.
    every = np.arange(len(places))
    values = np.concatenate([stretch, offsets * stretch[1:]])
    rows = np.concatenate([places, 0 * offsets])
    columns = np.concatenate([every, every[1:]])
    shape = (len(basis.order) + 2, len(places))
    centred: Transform = basis.change() @ csr_array(
        (values, (rows.astype(np.intp), columns)), shape
    )
    if scaling.ndim == 1:
        return centred
    return np.asarray(centred @ block_diag(np.eye(1), scaling, np.eye(1)))
