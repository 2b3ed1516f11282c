"""What one piece costs, and from that a billion rows."""

import io
import pickle
import time
from functools import partial, reduce
from operator import add

import numpy as np
from threadpoolctl import threadpool_limits

from bench.measure import heading, row, seconds, shown
from bench.tables import frame
from gradserve.features.design import first_basis
from gradserve.features.outcome import Outcome
from gradserve.features.selection import select
from gradserve.features.survey import encode, survey_of_dataset
from gradserve.fitting.passes.reading import Reader
from gradserve.fitting.passes.summarising import _merge, _sum
from gradserve.fitting.splits import Split
from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.training import TrainOptions
from gradserve.service.datasets.contents import Contents
from gradserve.service.jobs.cluster import on_cluster
from gradserve.store.pieces import write_piece
from gradserve.store.storage import Storage
from gradserve.tables import read_file
from tests.harness.dask import dask_cluster
from tests.harness.s3 import BUCKET, S3
from tests.harness.server import Server, ok

SHAPES = {
    "20 numbers": (20, ()),
    "100 numbers": (100, ()),
    "500 numbers": (500, ()),
    "20 numbers, 1,000 levels": (20, (1000,)),
}
CELLS = 8_000_000
BILLION = 10**9


def core_seconds(work, rounds=5):
    """The median processor time, over all threads."""
    times = []
    for _ in range(rounds):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return sorted(times)[rounds // 2]


def measure(storage, numbers, levels):
    """A full piece's rows, bytes, summary's bytes, and seconds for each thing done to it."""
    csv = frame(CELLS // numbers, numbers, levels).write_csv().encode()

    def store():
        def keep(number, piece):
            write_piece(storage, str(number), piece)

        return read_file(io.BytesIO(csv), ReadOptions(), keep, max_bytes=len(csv))

    table, options = store(), TrainOptions(target="y")
    piece_rows = {str(number): rows for number, rows in enumerate(table.piece_rows)}
    contents = Contents(piece_rows=piece_rows, profiles=table.profiles)
    selection = select(contents.profiles, options)
    encoding, _ = encode(
        selection, survey_of_dataset(selection, contents.profiles), Outcome(), False
    )
    piece = max(contents.pieces(storage, selection.columns), key=lambda piece: piece.rows)

    reader = Reader(selection, encoding, Split("rows", None, options.cv_folds, 0))

    def summarise(basis):
        return _sum(reader, basis, np.arange(0), piece)

    summary = summarise(first := first_basis(encoding))
    refined = first.refined(reduce(add, summary[0]).gram())
    times = [
        core_seconds(store, 3) * piece.rows / contents.rows,
        core_seconds(partial(summarise, first)),
        core_seconds(partial(summarise, refined)),
        core_seconds(partial(_merge, summary, summary)),
    ]
    return (
        piece.rows,
        (storage.folder / piece.key).stat().st_size,
        len(pickle.dumps(summary)),
        times,
    )


def scheduling(folder, pieces=2000):
    """Seconds for each piece of a pass that does nothing: on the clock, and in the scheduler."""
    with dask_cluster(folder) as cluster:
        empty = partial(on_cluster, cluster.address, abs, range(pieces), add, lambda _: None)
        before = cluster.client.run_on_scheduler(time.process_time)
        whole = seconds(empty)
        return whole / pieces, (
            cluster.client.run_on_scheduler(time.process_time) - before
        ) / pieces


def moved(folder, rows=200_000, numbers=20):
    """For some fits, the bytes a row that Dask's workers fetch from S3."""
    some = {"features": [f"x{n}" for n in range(0, numbers, 4)]}
    labelled = {"target": "label", "family": "binomial"}
    fits = {
        "all 20 features": {"exclude": ["label"]},
        "5 of them": some,
        "5 of them, HC3": some | {"standard_errors": "hc3"},
        "5 of them, logistic": some | labelled,
    }
    table = frame(rows, numbers)
    table = table.with_columns(label=(table["y"] > table["y"].median()).cast(float))
    with S3(folder / "s3") as s3, dask_cluster(folder / "moving", **s3.aws) as cluster:
        settings = {"storage_url": f"s3://{BUCKET}/data", "dask_scheduler": cluster.address}
        with Server(folder / "server", **settings, **s3.aws) as server:
            for name, options in fits.items():
                # A dataset of its own, so that nothing is left on the workers from the last fit.
                dataset = ok(server.http.post("/datasets", content=table.write_csv()))
                before = cluster.fetched()
                assert server.train(dataset_id=dataset["id"], **options)["status"] == "ready"
                yield name, (cluster.fetched() - before) / rows


def size(count):
    unit = min((len(str(round(count))) - 1) // 3, 4)
    return f"{count / 1000**unit:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[unit]}"


def run(folder):
    with threadpool_limits(1):
        found = {name: measure(Storage.at(str(folder)), *shape) for name, shape in SHAPES.items()}
    heading("features", "rows", "stored", "summary", "import", "pass", "refining pass", "merge")
    for name, (rows, stored, summary, times) in found.items():
        row(name, f"{rows:,}", size(stored), size(summary), *map(shown, times))

    whole, scheduler = scheduling(folder)
    print(f"\nDask, per piece: {shown(whole)} on the clock, {shown(scheduler)} in the scheduler.")

    heading("a fit on Dask", "fetched for each row", "for a billion rows (estimate)")
    for name, each in moved(folder):
        row(name, size(each), size(each * BILLION))

    heading("a billion rows (estimate)", "pieces", "stored", "import", "pass", "scheduler")
    for name, (rows, stored, _, (importing, summing, _, merging)) in found.items():
        pieces = BILLION / rows
        work = (f"{pieces * each / 60:,.1f} core-min" for each in (importing, summing + merging))
        row(name, f"{pieces:,.0f}", size(pieces * stored), *work, f"{pieces * scheduler:,.0f} s")
