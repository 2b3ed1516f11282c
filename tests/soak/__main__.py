"""`python -m tests.soak [PART ...]`: the evidence in docs/operations.md, at its full size."""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.harness.postgres import Postgres, find_postgres
from tests.soak.crowds import many_clients, many_workers
from tests.soak.fuzzing import fuzz
from tests.soak.kills import under_kills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="kills, workers, clients, fuzz; by default, all")
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    on_each = {
        "kills": partial(under_kills, kills=100, seed=asked.seed),
        "workers": partial(many_workers, workers=8, jobs=1000),
        "fuzz": partial(fuzz, count=5000, seed=asked.seed),
    }
    if unknown := set(asked.parts) - {"clients", *on_each}:
        parser.error(f"no such part: {', '.join(unknown)}")
    with Postgres(find_postgres() or sys.exit("Postgres is not installed.")) as postgres:
        for part in asked.parts or ["clients", *on_each]:
            if part == "clients":
                run("clients on SQLite", many_clients, clients=64, seconds=60, seed=asked.seed)
            else:
                run(f"{part} on SQLite", on_each[part], database_url=None)
                run(f"{part} on Postgres", on_each[part], database_url=postgres.new_database())


def run(title, trial, **arguments):
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="gradserve-soak-") as folder:
        figures = trial(Path(folder), **arguments)
    figures |= {"seconds": round(time.monotonic() - began), "load": round(os.getloadavg()[0], 1)}
    print(f"{title}: {', '.join(f'{name} {value}' for name, value in figures.items())}", flush=True)


if __name__ == "__main__":
    main()
