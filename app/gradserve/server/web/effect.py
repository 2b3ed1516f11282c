"""Drawing one feature's effect: a line along a number, or a dot for each level."""

import numpy as np
from matplotlib.figure import Figure

from gradserve.model.plots.effect import Effect
from gradserve.server.web.canvas import BLUE, SERIES, label, labels, legend
from gradserve.server.web.quality import as_dates


def draw_effect(figure: Figure, effect: Effect, outcome: str, level: float) -> None:
    axes, limits = figure.subplots(), f"{100 * level:g}% limits of the mean"
    places = np.arange(len(effect.values))
    lines = zip(labels(list(effect.lines)), effect.lines.values(), SERIES, strict=False)
    for name, line, colour in lines:
        # The space keeps a name that starts with an underscore in the legend.
        style = {"color": colour, "label": name and f" {name}", "gid": "effect"}
        if effect.labels:
            axes.plot(line, places, "o", ms=5, **style)  # type: ignore[arg-type]
        else:
            axes.plot(effect.values, line, lw=1.8, **style)  # type: ignore[arg-type]
    if effect.bounds and effect.labels:
        axes.hlines(places, *effect.bounds, color=BLUE, label=limits)
    elif effect.bounds:
        axes.fill_between(effect.values, *effect.bounds, color=BLUE, alpha=0.14, lw=0, label=limits)
    names = label(effect.feature), label(outcome, 40)
    if effect.labels:
        axes.set_yticks(places, labels(effect.labels, 20))
        axes.set(ylim=(len(places) - 0.4, -0.6), ylabel=names[0], xlabel=names[1])
    else:
        axes.set(xlabel=names[0], ylabel=names[1])
    if effect.is_date:
        as_dates(axes)
    if effect.levels > len(places):
        axes.set_title(f"the commonest {len(places)} of {effect.levels:,}")
    if effect.bounds or any(effect.lines):
        legend(figure, 2)
