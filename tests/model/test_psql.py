"""The manual's way to run an export in psql, on a model too large for a command's argument."""

import csv
import io
import subprocess

import numpy as np
import psycopg
import pytest
from psycopg import sql

from tests.harness.process import environment
from tests.harness.server import GRADSERVE, Server

COMMAND = """\
{ echo 'SELECT *,'; gradserve export houses --format sql; echo 'AS prediction FROM houses'; } |
  psql -q -v ON_ERROR_STOP=1 -c 'SET jit = off' -f -
"""
# Outside quotes, psql would take these for its own commands and variables.
ODD = "a;\n\\echo :DBNAME `b` $c 'd\""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Not the shared server, where the manual's name "houses" may be taken."""
    with Server(tmp_path_factory.mktemp("manual")) as server:
        yield server


def in_psql(api, postgres, url, folder):
    (folder / "psqlrc").write_text("\\set QUIET on\n\\pset format csv\n")
    settings = {f"PG{key.upper()}": v for key, v in psycopg.conninfo.conninfo_to_dict(url).items()}
    settings |= {"PGDATABASE": settings.pop("PGDBNAME"), "PSQLRC": folder / "psqlrc"}
    path = f"{postgres.programs}:{GRADSERVE.removesuffix('/gradserve')}"
    shell = environment(url=api.url, PATH=path, **settings)
    return subprocess.run(["/bin/sh", "-c", COMMAND], env=shell, capture_output=True, text=True)


def houses(numbers, levels):
    random, rows = np.random.default_rng(0), numbers + 3 * levels
    x = random.integers(0, 10, (numbers, rows)).tolist()
    table = {f"x{place}": column for place, column in enumerate(x)}
    return table | {ODD: [f"{ODD}{row % levels}" for row in range(rows)]}, random.random(rows)


def load(url, table):
    kinds = (f"{sql.Identifier(n).as_string()} {'text' if n == ODD else 'int'}" for n in table)
    with psycopg.connect(url) as database:
        database.execute(f"CREATE TABLE houses ({', '.join(kinds)})")
        with database.cursor().copy("COPY houses FROM STDIN") as copy:
            for row in zip(*table.values(), strict=True):
                copy.write_row(row)


def test_a_wide_model_predicts_in_psql_and_an_absent_one_fails(api, postgres, tmp_path):
    url, (table, y) = postgres.new_database(), houses(1000, 200)
    few = {name: column[:20] for name, column in table.items()}
    load(url, few)
    absent = in_psql(api, postgres, url, tmp_path)
    assert (bool(absent.returncode), absent.stdout) == (True, "")

    api.train(table | {"y": y.tolist()}, name="houses", cv_folds=0)
    done = in_psql(api, postgres, url, tmp_path)

    assert done.returncode == 0, done.stderr
    predictions = [float(row["prediction"]) for row in csv.DictReader(io.StringIO(done.stdout))]
    served = api.post("/models/houses/predict", {"data": few})["predictions"]
    assert predictions == pytest.approx(served, rel=1e-9)
