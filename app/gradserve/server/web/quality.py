"""Drawing how well a model fits: its line, its residuals and its coefficients."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gradserve.model.plots.quality import Effects, Line, Points
from gradserve.regression.design import Floats
from gradserve.server.web.canvas import BLUE, MUTED, ORANGE, brief, label, labels, legend

_DRAWABLE_DAYS = (-700_000, 2_900_000)  # matplotlib's calendar runs from the year 1 to 9999


def draw_line(figure: Figure, sample: Points, line: Line, level: float) -> None:
    axes = figure.subplots()
    _draw_rows(axes, sample, line.sampled, sample.in_original_units()[0])
    axes.plot(line.grid, line.predictions, color=ORANGE, lw=1.8, label="fit")
    if line.bounds:
        name = f"{100 * level:g}% prediction interval"
        axes.fill_between(line.grid, *line.bounds, color=ORANGE, alpha=0.14, lw=0, label=name)
    axes.set(xlabel=label(line.column), ylabel=label(sample.model.target))
    if line.is_date:
        as_dates(axes)
    legend(figure, 2)


def as_dates(axes: Axes) -> None:
    low, high = axes.get_xlim()
    if _DRAWABLE_DAYS[0] < low < high < _DRAWABLE_DAYS[1]:
        axes.xaxis_date()


def draw_against_actual(figure: Figure, sample: Points) -> None:
    axes, target = figure.subplots(), label(sample.model.target, 20)
    actual, predicted = sample.in_original_units()
    _draw_rows(axes, sample, actual, predicted)
    ends = [actual.min(), actual.max()]
    axes.plot(ends, ends, color=ORANGE, lw=1.5, label="perfect prediction")
    axes.set(xlabel=f"actual {target}", ylabel=f"predicted {target}")
    legend(figure, 1)


def draw_residuals(figure: Figure, sample: Points) -> None:
    """The histogram lies on its side, so that both halves share the residuals' axis."""
    scatter, histogram = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    residuals, sigma = sample.residuals, sample.sigma
    _draw_rows(scatter, sample, sample.predicted, residuals)
    scatter.axhline(0, color=MUTED, lw=0.8)
    scatter.set(xlabel=f"fitted {label(sample.fitted.encoding.target.name, 20)}", ylabel="residual")
    reach = max(abs(residuals).max(), 3 * sigma) or 1
    edges = np.linspace(-reach, reach, 2 * min(max(round(len(residuals) ** 0.5), 4), 20))
    counts, _ = np.histogram(residuals, edges)
    histogram.stairs(counts, edges, orientation="horizontal", fill=True, color=BLUE, alpha=0.45)
    if sigma:
        z = np.linspace(-3.5, 3.5, 101)
        density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi) * ((edges[1] - edges[0]) / sigma)
        name = f"normal curve, σ = {brief(sigma)}"
        histogram.plot(len(residuals) * density, z * sigma, color=ORANGE, lw=1.5, label=name)
        legend(figure, 1)
    histogram.set(xlabel="rows", xlim=(0, 1.3 * counts.max()))


def _draw_rows(axes: Axes, sample: Points, x: Floats, y: Floats) -> None:
    size, alpha = (3, 0.35) if len(x) > 300 else (4.5, 0.7)
    axes.plot(x, y, "o", color=BLUE, ms=size, alpha=alpha, mew=0, gid="rows")
    if (metrics := sample.model.metrics) and metrics.rows > len(x):
        axes.set_title(f"{len(x):,} of {metrics.rows:,} rows")


def draw_effects(figure: Figure, effects: Effects, level: float, letters: int) -> None:
    axes, places = figure.subplots(), np.arange(len(effects.terms))
    axes.axvline(0, color=MUTED, lw=0.8)
    axes.plot(effects.values, places, "o", color=BLUE, ms=5)
    if effects.limits is not None and np.isfinite(effects.limits).any():
        axes.hlines(places, *effects.limits.T, color=BLUE, label=f"{100 * level:g}% limits")
        legend(figure, 1)
    axes.set_yticks(places, labels(effects.terms, letters))
    axes.set(ylim=(len(places) - 0.4, -0.6), xlabel="standardised slope")
    if effects.total > len(places):
        axes.set_title(f"the largest {len(places)} of {effects.total:,}")
