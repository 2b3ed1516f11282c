"""Drawing a model of labels: its ROC curve, and its calibration."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gradserve.model.plots.labels import Chances
from gradserve.server.web.canvas import MUTED, SERIES, labels, legend


def draw_roc(figure: Figure, classes: list[Chances]) -> None:
    axes = _unit_square(figure, classes, "share of false positives", "share of true positives")
    for own, short, colour in zip(classes, _names(classes), SERIES, strict=False):
        false, true = own.roc()
        name = f"AUC {np.trapezoid(true, false):.3f}: {short}"
        axes.plot(false, true, color=colour, lw=1.6, label=name)
    legend(figure, 2)


def draw_calibration(figure: Figure, classes: list[Chances]) -> None:
    axes = _unit_square(figure, classes, "predicted probability", "share that happened")
    for own, short, colour in zip(classes, _names(classes), SERIES, strict=False):
        # A legend skips a name that starts with an underscore.
        axes.plot(*own.calibration(), "o-", color=colour, ms=4, label=f" {short}")
    legend(figure, 2)


def _unit_square(figure: Figure, classes: list[Chances], across: str, up: str) -> Axes:
    axes, first = figure.subplots(), classes[0]
    axes.plot([0, 1], [0, 1], color=MUTED, lw=0.8, ls="--")
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_title(f"{len(first.chances):,} {'held-out' if first.held_out else 'training'} rows")
    return axes


def _names(classes: list[Chances]) -> list[str]:
    return labels([own.label for own in classes], 16)
