"""`python -m tests.soak [TRIAL ...]`: the evidence in docs/operations.md, at its full size."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.harness.postgres import Postgres, find_postgres
from tests.harness.s3 import BUCKET, S3
from tests.soak.backups import under_churn
from tests.soak.crowds import many_clients, many_workers
from tests.soak.full_disk import on_full_disk
from tests.soak.fuzzing import fuzz
from tests.soak.kills import under_kills
from tests.soak.memory import under_cap
from tests.soak.outages import through_outages

TRIALS = ("clients", "workers", "disk", "outages", "backups", "memory", "kills", "fuzz")
DATABASES = ("sqlite", "postgres")
SIZES = {
    "seconds": (60, "clients: how long they go on"),
    "jobs": (1000, "workers: jobs on each database"),
    "fills": (20, "disk: times that it fills, on each database"),
    "outages": (10, "outages: stops and freezes, by turns"),
    "backups": (50, "backups: on each database, and on S3"),
    "megabytes": (1024, "memory: the cap"),
    "uploads": (42, "memory: uploads at once"),
    "kills": (500, "kills: on each database"),
    "requests": (50_000, "fuzz: on each database"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(TRIALS)}; by default, all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=DATABASES, help="for trials that run on both")
    for name, (default, about) in SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{about} ({default})")
    asked = parser.parse_args()
    if unknown := set(asked.trials) - set(TRIALS):
        parser.error(f"no such trial: {', '.join(unknown)}")
    with Postgres(find_postgres() or sys.exit("Postgres is not installed.")) as postgres:
        for trial in asked.trials or TRIALS:
            run_all(trial, asked, postgres)


def run_all(name, asked, postgres):
    once = {
        "clients": (many_clients, 64, asked.seconds, asked.seed),
        "outages": (through_outages, postgres.programs, asked.outages),
        "memory": (under_cap, asked.megabytes, asked.uploads),
    }
    on_each = {
        "workers": (many_workers, 8, asked.jobs),
        "disk": (on_full_disk, asked.fills, asked.seed),
        "backups": (under_churn, asked.backups),
        "kills": (under_kills, asked.kills, asked.seed),
        "fuzz": (fuzz, asked.requests, asked.seed),
    }
    if name in once:
        return run(name, *once[name])
    trial, *sizes = on_each[name]
    for database in [asked.database] if asked.database else DATABASES:
        url = postgres.new_database() if database == "postgres" else None
        run(f"{name} on {database}", trial, url, *sizes)
    if name == "backups" and asked.database != "sqlite":
        run("backups on postgres and S3", _with_s3, postgres.new_database(), *sizes)
    return None


def _with_s3(folder, database_url, backups):
    with S3(folder / "s3") as s3:
        os.environ |= s3.aws
        return under_churn(folder, database_url, backups, f"s3://{BUCKET}/data")


def run(title, trial, *arguments):
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="gradserve-soak-") as folder:
        figures = trial(Path(folder), *arguments)
    figures |= {"seconds": round(time.monotonic() - began), "load": round(os.getloadavg()[0], 1)}
    print(f"{title}: {', '.join(f'{name} {value}' for name, value in figures.items())}", flush=True)


if __name__ == "__main__":
    main()
