"""The weekly loop: retraining on 1% more rows, and training after many small appends."""

import statistics
import time

import psutil

from bench import tables
from bench.measure import heading, row, shown
from gradserve import Client
from tests.harness.server import Server


def run(folder):
    heading("work", "clock", "server's CPU", "ratio by clock", "ratio by CPU", "target")
    with Server(folder) as server, Client(server.url, on_note=repr, progress=False) as client:
        _after_appends(server, client)
        _retraining(server, client, folder)


def _after_appends(server, client, appends=1000, rounds=15):
    for rows in (10, 1000):
        table = tables.frame(rows * (appends + 1), 20)
        whole, pieced = client.datasets.upload(table), None
        for part in table.iter_slices(rows):
            pieced = client.datasets.upload(part.to_dict(as_series=False), append_to=pieced)
        # They take turns, so the worker remembers the summary of neither.
        times = [
            [_timed(server, client.train, dataset, "y") for dataset in (whole, pieced)]
            for _ in range(rounds)
        ]
        titles = f"train on {table.height:,} × 20, one file", f"the same in {appends:,} appends"
        _report(titles, times, "at most 2")


def _retraining(server, client, folder, rows=10_000_000, rounds=3):
    history, week, times = tables.csv_file(rows, 20), folder / "week.csv", []
    tables.frame(rows // 100, 20, seed=1).write_csv(week)
    for number in range(rounds):
        name = f"weekly-{number}"
        first = _timed(server, client.train, history, "y", name=name)
        times.append([first, _timed(server, client.retrain, name, week)])
        for model in client.models.list(name):
            client.datasets.delete(model.dataset_id)
    _report((f"CSV of {rows:,} × 20 to a model", "add 1% and retrain"), times, "at most 0.167")


def _timed(server, call, *arguments, **options):
    """By the clock, and by the CPU time of the server's processes."""
    parent = psutil.Process(server.process.pid)
    processes = [parent, *parent.children(recursive=True)]

    def now():
        return time.perf_counter(), sum(sum(each.cpu_times()[:4]) for each in processes)

    began = now()
    call(*arguments, **options)
    return [after - before for before, after in zip(began, now(), strict=True)]


def _report(titles, times, target):
    """The clock's median, and the mean of CPU time, which is counted in coarse ticks."""
    first, second = (
        (statistics.median(t[0] for t in side), statistics.mean(t[1] for t in side))
        for side in zip(*times, strict=True)
    )
    row(titles[0], *map(shown, first), "", "", "")
    ratios = (f"{after / before:.3f}" for before, after in zip(first, second, strict=True))
    row(titles[1], *map(shown, second), *ratios, target)
