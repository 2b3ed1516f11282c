"""Timing, and printing what was timed."""

import statistics
import time
from pathlib import Path

import psutil

from tests.harness.server import ok

WORK = Path(".bench").resolve()
PIECE = 256 * 1024


def in_pieces(content):
    """Request arguments for a large body, which httpx would be slow to send whole."""
    pieces = (content[start : start + PIECE] for start in range(0, len(content), PIECE))
    return {"content": pieces, "headers": {"Content-Length": str(len(content))}}


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def settle():
    """Wait until the last side's afterwork, such as collecting garbage, is off the cores."""
    for _ in range(40):
        if psutil.cpu_percent(0.05) <= 10:
            return


class Median(float):
    """Of some rounds, which it remembers."""

    def __new__(cls, rounds):
        median = super().__new__(cls, statistics.median(rounds))
        median.rounds = rounds
        return median


def ratio(top, bottom):
    """Of the medians, and then its range over the middle four fifths of the rounds."""
    text = f"{top / bottom:,.1f}×"
    if not (isinstance(top, Median) and isinstance(bottom, Median)):
        return text
    each = sorted(a / b for a, b in zip(top.rounds, bottom.rounds, strict=True))
    return f"{text} ({each[len(each) // 10]:,.1f} to {each[-1 - len(each) // 10]:,.1f})"


def turn_about(*sides, rounds=5, warm=2, between=None):
    """Each side's median seconds. They take turns, so that a slow spell falls on all."""
    times = []
    for _ in range(warm + rounds):
        if between:
            between()
        times.append([])
        for side in sides:
            if between:  # which itself leaves afterwork
                settle()
            times[-1].append(seconds(side))
    return [Median(side) for side in zip(*times[warm:], strict=True)]


def train(server, content, **options):
    """From the first byte of a file to a ready model."""
    params = {"target": "y", "wait": 900, **options}
    model = ok(server.http.post("/train", params=params, timeout=900, **in_pieces(content)))
    assert model["status"] == "ready", model["error"]
    return model


def clear(server):
    for dataset in server.get("/datasets", limit=1000)["items"]:
        server.http.delete(f"/datasets/{dataset['id']}").raise_for_status()


def shown(time_taken):
    return f"{time_taken:,.2f} s" if time_taken >= 0.9995 else f"{time_taken * 1000:.3g} ms"


def heading(*titles):
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compared(work, ours, theirs, target):
    row(work, shown(ours), shown(theirs), ratio(theirs, ours), target)
