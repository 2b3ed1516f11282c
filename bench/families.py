"""From a CSV to a logistic or a Poisson model, against H2O-3, with glum's own time beside them."""

from bench import peers
from bench.measure import heading, ratio, row, shown
from bench.tables import csv_file
from bench.training import MILLION, from_csv
from tests.harness.server import Server


def run(folder):
    with Server(folder) as server, peers.h2o(folder) as h2o:
        versions = f"H2O-3 {peers.version('h2o')}", f"glum {peers.version('glum')}, in process"
        heading("1,000,000 × 20", "gradserve", versions[0], "ratio", "target", versions[1])
        for family in ("binomial", "poisson"):
            glum = shown(peers.glum_seconds(csv_file(*MILLION, family=family), family))
            for folds, target in ((0, "3×"), (5, "8×")):
                ours, theirs = from_csv(server, h2o, MILLION, folds, family, rounds=3, warm=1)
                figures = shown(ours), shown(theirs), ratio(theirs, ours), target
                row(family + ", five folds" * bool(folds), *figures, "" if folds else glum)
