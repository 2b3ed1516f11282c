"""Time and memory for ten times the rows."""

import threading
from contextlib import contextmanager

import psutil

from bench.measure import heading, row, seconds, shown
from bench.tables import csv_file
from tests.harness.server import Server, ok


def run(folder):
    small, large = (_measure(folder / str(rows), rows) for rows in (1_000_000, 10_000_000))
    heading("", "1,000,000 × 20", "10,000,000 × 20", "ratio", "target")
    for work in small:
        (time, memory), (more_time, more_memory) = small[work], large[work]
        row(f"{work}, time", shown(time), shown(more_time), f"{more_time / time:.1f}×", "12×")
        sizes = (f"{size / 2**20:.0f} MiB" for size in (memory, more_memory))
        row(f"{work}, memory", *sizes, f"{more_memory / memory:.2f}×", "1.3×, and 300 MiB")


def _measure(folder, rows):
    """The best time of three and the highest memory, on a server of its own."""
    path = csv_file(rows, 20)
    with Server(folder) as server:

        def train():
            with path.open("rb") as file:
                model = ok(server.http.post("/train?target=y&name=fit&wait=600", content=file))
            assert model["metrics"]["rows"] == rows
            datasets.append(model["dataset_id"])

        def score():
            with (
                path.open("rb") as file,
                server.http.stream("POST", "/models/fit/predict", content=file) as answer,
            ):
                assert sum(piece.count(b"\n") for piece in answer.iter_raw()) == rows + 1

        def train_form():
            with path.open("rb") as file:
                sent = {"files": {"file": file}, "data": {"target": "y"}}
                datasets.append(ok(server.http.post("/train?wait=600", **sent))["dataset_id"])

        figures, datasets = {}, []
        works = {"training": train, "training from a form": train_form, "file scoring": score}
        for name, work in works.items():
            times = []
            with _watching(psutil.Process(server.process.pid)) as sizes:
                for _ in range(3):
                    times.append(seconds(work))
                    while datasets:
                        server.http.delete(f"/datasets/{datasets.pop()}").raise_for_status()
            figures[name] = min(times), max(sizes)
    return figures


@contextmanager
def _watching(server):
    """Samples of the private memory of a process and its children together."""
    sizes, done, processes = [], threading.Event(), [server, *server.children(recursive=True)]
    # A fork shares pages with its parent, which would be counted twice.
    forks = [each for each in processes[1:] if each.cmdline() == each.parent().cmdline()]
    unshared = sum(fork.memory_full_info().uss for fork in forks)
    processes = [each for each in processes if each not in forks]

    def watch():
        while not done.wait(0.02):
            infos = map(psutil.Process.memory_info, processes)
            sizes.append(unshared + sum(info.rss - info.shared for info in infos))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield sizes
    finally:
        done.set()
        thread.join()
