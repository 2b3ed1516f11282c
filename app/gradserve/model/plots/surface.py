"""The cost over one or two coefficients, around its optimum, with the path of descent."""

from dataclasses import dataclass

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.model.coefficients import INTERCEPT
from gradserve.model.fitted import FittedModel
from gradserve.model.plots.quality import nothing_to_plot
from gradserve.regression.descent.coordinates import Coordinates
from gradserve.regression.design import Floats
from gradserve.schemas.models import Model

CONTOURS, RAYS = 9, 360


@dataclass(frozen=True)
class Surface:
    """The slopes that are not shown stay at their optimum; the intercept, at its best."""

    terms: list[str]
    centred: bool  # the intercept is the prediction at the means, as it was for descent
    is_local: bool  # the cost is not a quadratic, and this is the one that fits it at its optimum
    is_slice: bool  # there are more slopes than are shown
    path: Floats  # a row for each recorded iteration
    optimum: Floats
    least: float  # the cost there
    reach: Floats  # a step along each axis that is large for this target
    matrix: Floats  # the smooth cost's Hessian is matrixᵀ·matrix
    gradient: Floats  # of the smooth cost at the optimum, where an L1 penalty balances it
    l1_weights: Floats

    def rise(self, points: Floats) -> Floats:
        """How far the cost is above `least`. Working from the optimum keeps the small digits."""
        steps = points - self.optimum
        smooth = ((steps @ self.matrix.T) ** 2).sum(axis=-1) / 2 + steps @ self.gradient
        return smooth + (abs(points) - abs(self.optimum)) @ self.l1_weights  # type: ignore[no-any-return]

    def window(self) -> Floats:
        """Rows of low and high ends that hold the path, with room around the optimum."""
        furthest = abs(self.path - self.optimum).max(axis=0)
        # Like units on both axes, so that a round bowl looks about round.
        even = max(0.3 * (furthest / self.reach).max(), 0.05) * self.reach
        rooms = [0.45 * furthest, even, 1e-12 * abs(self.optimum)]
        room = np.max(rooms, axis=0)
        low = np.minimum(self.path.min(axis=0) - 0.12 * furthest, self.optimum - room)
        high = np.maximum(self.path.max(axis=0) + 0.12 * furthest, self.optimum + room)
        return np.array([low, high])

    def contours(self) -> list[tuple[float, Floats]]:
        """Costs, each with its closed curve, from the outermost in.

        The cost is convex, so each ray from the optimum crosses a contour once. Rays that are
        spread evenly around the quadratic's ellipse resolve a valley too thin for any grid.
        """
        corners = np.stack(np.meshgrid(*self.window().T), axis=-1)
        rises = self.rise(corners).max() * (np.arange(CONTOURS, 0, -1) / (CONTOURS + 1)) ** 3
        sizes = np.linalg.norm(self.matrix, axis=0)
        _, stretches, turn = np.linalg.svd(self.matrix / sizes, full_matrices=False)
        # Under an L1 penalty the quadratic may be flat along a valley, and the contour is not.
        stretches = stretches.clip(min=0.1 if self.l1_weights.any() else 1e-15)
        angles = np.linspace(0, 2 * np.pi, RAYS + 1)
        rays = np.column_stack([np.cos(angles), np.sin(angles)]) / stretches @ turn / sizes
        rays = rays * np.sqrt(2 * rises)[:, None, None]
        power = np.zeros((CONTOURS, RAYS + 1, 1))
        for stride in 2.0 ** np.arange(5, -25, -1):  # bisection, on the log of the distance
            inside = self.rise(self.optimum + rays * 2**power) < rises[:, None]
            power += np.where(inside, stride, -stride)[..., None]
        return list(zip(self.least + rises, self.optimum + rays * 2**power, strict=True))


def surface_of(
    model: Model, fitted: FittedModel, path: Floats, x: str | None, y: str | None
) -> Surface:
    """`path` has rows of the intercept and the slopes."""
    assert fitted.statistics
    if model.classes:
        raise nothing_to_plot("Each class has its own coefficients, so no two axes show descent.")
    objective, curvature = fitted.statistics.local or (fitted.objective, 1)
    slopes = objective.optimum(near=fitted.slopes[objective.terms])
    means, spreads = objective.means[:-1], objective.spreads[:-1]
    names = [INTERCEPT, *(fitted.encoding.terms[term] for term in objective.terms)]
    ranked = (np.argsort(-abs(slopes) * spreads, kind="stable") + 1).tolist()
    shown = _axes(names, ranked + [0] * objective.intercept, x, y)

    unscaled = Coordinates(objective, "none")
    optimum = np.append(objective.means[-1] - means @ slopes, slopes)
    matrix, l1_weights = unscaled.matrix.copy(), unscaled.l1_weights
    errors = (matrix @ optimum - unscaled.goal)[1:]  # the intercept leaves the first at 0
    least = unscaled.floor + errors @ errors / 2 + l1_weights @ abs(optimum)
    gradient = errors @ matrix[1:] if l1_weights.any() else np.zeros(len(names))
    scaled = model.training is not None and model.training.scaling != "none"
    if centred := bool(means.any()) and (scaled or 0 not in shown):
        path[:, 0] += path[:, 1:] @ means
        optimum[0], matrix[0, 1:] = objective.means[-1], 0
    columns = matrix[:, shown]
    return Surface(
        terms=[names[place] for place in shown],
        centred=centred,
        is_local=fitted.statistics.local is not None,
        is_slice=not set(ranked) <= set(shown),
        path=path[:, shown],
        optimum=optimum[shown],
        least=float(least) * curvature,
        reach=(objective.spreads[-1] or 1) / np.linalg.norm(columns, axis=0),
        matrix=np.asarray(np.linalg.qr(columns, mode="r")) * curvature**0.5,
        gradient=gradient[shown] * curvature,
        l1_weights=l1_weights[shown] * curvature,
    )


def _axes(names: list[str], ranked: list[int], x: str | None, y: str | None) -> list[int]:
    """The places of the terms that were asked for, and for the rest, the best ranked."""
    places = {names[place]: place for place in ranked}
    if not places:
        raise nothing_to_plot("The model has no coefficients, so its cost has no surface.")
    if unknown := [term for term in (x, y) if term is not None and term not in places]:
        detail = f"{quoted(*unknown)} is not among the fitted terms: {quoted(*places)}."
        raise Invalid("unknown_term", detail)
    if x is not None and x == y:
        raise Invalid("invalid_request", f"x and y are both {quoted(x)}. Name two terms.")
    if x is None and y is None:
        return sorted(ranked[:2])
    others = (place for term, place in places.items() if term not in (x, y))
    chosen = [next(others, None) if term is None else places[term] for term in (x, y)]
    return [place for place in chosen if place is not None]
