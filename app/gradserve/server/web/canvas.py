"""Matplotlib, set up to draw SVG that holds users' text safely and suits light and dark."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from os.path import commonprefix
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator

from gradserve.errors import repeats

PAPER, INK, MUTED, RULE = "#ffffff", "#1c2330", "#5b6576", "#e3e7ee"
BLUE, ORANGE, GREEN, RED = "#2563eb", "#c2570c", "#0f8a5f", "#d12f4b"
SERIES = (BLUE, ORANGE, GREEN, RED, "#8b46d6", "#0b8499", "#9a7b00", MUTED)
_IN_THE_DARK = dict(
    zip(
        (PAPER, INK, RULE, *SERIES),
        ("#171c26", "#e7ebf2", "#2b3342", "#74a4ff", "#ffa657", "#4fd1a1", "#ff7d92", "#c39bff",
         "#56cfe1", "#e3c54a", "#9aa5b8"),
        strict=True,
    )
)  # fmt: skip

_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "gradserve",  # the same model gives the same bytes
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "figure.facecolor": PAPER,
    "figure.constrained_layout.wspace": 0.05,
    "axes.facecolor": "none",
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.titlecolor": MUTED,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "right",  # a shared exponent is written on the left
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 6),
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "date.converter": "concise",
}

# Matplotlib's settings and font caches belong to the process.
_DRAWING = threading.Lock()


def svg(title: str, width: int, height: float, draw: Callable[[Figure], None]) -> str:
    """Sizes are in CSS pixels."""
    with _DRAWING, matplotlib.rc_context(_SETTINGS), np.errstate(all="ignore"):
        # Its own font only measures the text here, so a gap in that font does no harm.
        warnings.filterwarnings("ignore", "(Glyph .* missing|Matplotlib currently does not)")
        figure = Figure((width / 96, height / 96), layout="constrained")
        draw(figure)
        for axes in figure.axes:
            _fit_ticks(axes, width // len(figure.axes))
        FigureCanvasSVG(figure)
        figure.savefig(text := io.StringIO(), format="svg", metadata=_NO_METADATA)
    root, _, rest = text.getvalue().partition("<svg ")[2].partition(">")
    head = f"<title>{escape(title)}</title><style>{_dark_style()}</style>"
    return f'<svg role="img" {root}>{head}{rest}'


_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def _fit_ticks(axes: Axes, width: int) -> None:
    """Matplotlib assumes labels of three digits, and prices have six."""
    if type(locator := axes.xaxis.get_major_locator()) is AutoLocator:
        locator.set_params(nbins=max(3, width // 85))


def _dark_style() -> str:
    """The colours are overridden, not variables, so that programs with no CSS still show them."""
    rules = "".join(
        f'[style*="{paint}: {light}"]{{{paint}:{dark}!important}}'
        for light, dark in _IN_THE_DARK.items()
        for paint in ("fill", "stroke")
    )
    return f"@media (prefers-color-scheme:dark){{{rules}}}"


def label(text: str, most: int = 28) -> str:
    """A user's name, short enough to leave room for the plot, and with nothing that XML forbids."""
    text = "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)
    half = most // 2
    return text if len(text) <= most else f"{text[:half]}…{text[1 - half :]}"


def labels(texts: Sequence[str], most: int = 28) -> list[str]:
    """As `label`, but names that differ never share one."""
    short = [label(text, most) for text in texts]
    for shared in repeats(short):
        places = [place for place, own in enumerate(short) if own == shared]
        # What the names have in common tells nothing, so the room goes to where they part.
        start = len(commonprefix([texts[place] for place in places]))  # noqa: RUF071
        head = min(start, most // 4)
        for place in places:
            text = texts[place]
            rest = (
                text[start:]
                if len(text) - start < most - head
                else text[start:][: most - head - 2] + "…"
            )
            short[place] = label(f"{text[:head]}…{rest}", most)
    shared_still = set(repeats(short))
    return [f"{own} #{n}" if own in shared_still else own for n, own in enumerate(short, 1)]


def brief(value: float) -> str:
    """About three digits."""
    if 100 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.3g}")


def legend(figure: Figure, columns: int) -> None:
    """Below the plot, where it can hide nothing."""
    figure.legend(loc="outside lower center", ncols=columns)
