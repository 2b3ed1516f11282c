"""Drawing a descent: its cost by iteration, and its path over the cost's surface."""

import math
from decimal import Decimal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from gradserve.model.coefficients import INTERCEPT
from gradserve.model.plots.surface import Surface
from gradserve.regression.design import Floats
from gradserve.server.web.canvas import (
    BLUE,
    GREEN,
    INK,
    ORANGE,
    PAPER,
    SERIES,
    brief,
    label,
    labels,
    legend,
)
from gradserve.service.registry.runs import Trace

MARKED_STEPS = 70
_TAG = {"boxstyle": "round,pad=0.15", "color": PAPER, "alpha": 0.8, "lw": 0}
HEADROOM = 3  # powers of ten that a diverged run may climb above the runs it is compared with


def draw_costs(figure: Figure, runs: list[Trace]) -> None:
    """Draws the costs' logarithms, since a log axis overflows near the largest number."""
    axes = figure.subplots()
    positive = np.concatenate([run.costs[run.costs > 0] for run in runs])
    least = positive.min() if positive.size else 1
    powers = [np.log10(run.costs.clip(min=least)) - (run.costs <= 0) for run in runs]
    marker = "o" if max(map(len, powers)) <= MARKED_STEPS else ""
    for run, own, colour in zip(runs, powers, SERIES, strict=False):
        axes.plot(run.passes, own, color=colour, marker=marker, ms=2.5, label=_outcome(run))
    low, high = min(own.min() for own in powers), max(own.max() for own in powers)
    if any(run.model.status != "failed" for run in runs):
        tops = [
            own[0] if run.model.status == "failed" else own.max()
            for run, own in zip(runs, powers, strict=True)
        ]
        high = min(high, max(tops) + HEADROOM)
    _cost_axis(axes, low, high, zero=low if any((run.costs <= 0).any() for run in runs) else None)
    stochastic = any(run.passes[-1] != run.iterations[-1] for run in runs)
    across = "passes over the rows" if stochastic else "iteration"
    _iteration_axis(axes, [math.ceil(run.passes[-1]) for run in runs], across)
    legend(figure, 1)


def _outcome(run: Trace) -> str:
    model, steps = run.model, f"{run.iterations[-1]:,.0f}"
    rate, state = model.options["learning_rate"], f"{model.status} at {steps}"
    if training := model.training:
        rate = training.learning_rate
        state = f"converged in {steps}" if training.converged else f"stopped short at {steps}"
        state = "diverged" if training.stop_reason == "diverged" else state
    name = f" ({label(model.name, 12)}@{model.version})" if model.name else ""
    digits = ".3g" if model.options["learning_rate"] == "auto" else ".12g"  # as it was typed
    if training and training.optimizer == "newton":
        return f"newton: {state}{name}"
    if training and training.batch_size and training.stop_reason != "diverged":
        above = f"{100 * (training.excess_cost or 0):.2g}% over the least"
        return f"{training.optimizer}, rate {rate:{digits}}: {above}{name}"
    return f"rate {rate if rate == 'auto' else format(rate, digits)}: {state}{name}"


def _cost_axis(axes: Axes, low: float, high: float, zero: float | None) -> None:
    """`zero` is where a cost of exactly 0 is drawn."""
    margin = 0.05 * (high - low) if high - low > 1e-9 else 0.05
    low, high = low - margin, high + margin
    marks = {float(cost.log10()): _spelt(cost) for cost in _round_costs(low, high)}
    if zero is not None:
        marks = {tick: text for tick, text in marks.items() if tick > zero + margin} | {zero: "0"}
    axes.set_yticks(list(marks), list(marks.values()))
    axes.set(ylim=(low, high), ylabel="cost (log scale)")


def _round_costs(low: float, high: float) -> list[Decimal]:
    """Between these powers of ten. Decimals, since a tick may lie past the largest float."""
    if high - low > 3:
        powers = MaxNLocator(7, integer=True).tick_values(low, high)
        return [Decimal(1).scaleb(int(power)) for power in powers]
    unit = math.floor(low)
    if high - low > 0.9:
        return [Decimal(lead).scaleb(unit + more) for more in range(4) for lead in (1, 2, 5)]
    evenly = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(
        10 ** (low - unit), 10 ** (high - unit)
    )
    return [Decimal(f"{cost:.12g}").scaleb(unit).normalize() for cost in evenly if cost > 0]


def _spelt(tick: Decimal) -> str:
    return f"{tick:,f}" if -4 < tick.adjusted() < 6 else f"{tick:e}".replace("+", "")


def _iteration_axis(axes: Axes, lengths: list[int], name: str) -> None:
    longest = max(*lengths, 1)
    if longest > (1000 if len(lengths) == 1 else 100):
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(xlabel=f"{name} (log scale)", xlim=(-0.2, 1.2 * longest))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set(xlabel=name, xlim=(-0.03 * longest, 1.03 * longest))


def draw_surface(figure: Figure, surface: Surface) -> None:
    axes, window = figure.subplots(), surface.window()
    intercept = "intercept, features centred" if surface.centred else "intercept"
    names = [intercept if t == INTERCEPT else f"slope of {t}" for t in labels(surface.terms, 20)]
    if len(names) == 1:
        grid = np.linspace(window[0], window[1], 200)
        axes.plot(grid, surface.least + surface.rise(grid), color=BLUE)
        path = np.column_stack([surface.path, surface.least + surface.rise(surface.path)])
        optimum = np.append(surface.optimum, surface.least)
        axes.set(xlabel=names[0], ylabel="cost")
    else:
        path, optimum = surface.path, surface.optimum
        axes.set(xlabel=names[0], ylabel=names[1], xlim=window[:, 0], ylim=window[:, 1])
        axes.grid(False)
        _draw_contours(axes, surface, window)
    remarks = {
        "other slopes at their optimum": surface.is_slice,
        "to second order": surface.is_local,
    }
    axes.set_title("; ".join(remark for remark, holds in remarks.items() if holds))
    marked = slice(MARKED_STEPS)
    axes.plot(*path.T, "o-", color=ORANGE, lw=1.3, ms=3, markevery=marked, label="descent")
    axes.plot(*path[0], "o", color=INK, ms=6, label="start")
    axes.plot(*optimum, "*", color=GREEN, ms=12, label="optimum")
    legend(figure, 3)


def _draw_contours(axes: Axes, surface: Surface, window: Floats) -> None:
    """A contour's cost is written where it passes furthest from the path and the other labels."""
    low, size = window[0], window[1] - window[0]
    stops = np.linspace(0, 1, 8)[:, None, None]
    early = (surface.path[:MARKED_STEPS] - low) / size
    taken = np.vstack([early, *(early[:-1] + stops * np.diff(early, axis=0))])
    taken = np.vstack([taken, (surface.optimum - low) / size])
    for cost, curve in surface.contours():
        axes.fill(*curve.T, color=BLUE, alpha=0.045, lw=0)
        axes.plot(*curve.T, color=BLUE, alpha=0.55, lw=0.7)
        places = (curve - low) / size
        room = np.linalg.norm((places[:, None] - taken) / (2, 1), axis=2).min(axis=1)
        room[(abs(places - 0.5) > (0.4, 0.45)).any(axis=1)] = 0
        if room.max() > 0.08:
            x, y = curve[best := room.argmax()]
            axes.text(x, y, brief(cost), color=INK, size=7, ha="center", va="center", bbox=_TAG)
            taken = np.vstack([taken, places[best]])
