"""docs/operations.md, as it is written."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from gradserve.settings import Settings
from tests.harness.process import environment
from tests.harness.server import Gradserve, Server, eventually
from tests.harness.tables import B

PAGE = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


def test_a_backup_taken_while_serving_restores_everything(tmp_path, database_url, postgres):
    def follow(step, server):
        heading = f"### {step} {'Postgres' if database_url else 'SQLite'}"
        commands = re.search(rf"{heading}\n.*?```sh\n(.*?)```", PAGE, re.S)[1]
        variables = environment(**server.settings, BACKUP=tmp_path / "backup")
        variables["PATH"] = f"{postgres.programs}:{variables['PATH']}"
        subprocess.run(["sh", "-ec", commands], env=variables, check=True)

    with Server(tmp_path / "old", database_url=database_url, lease_seconds=2) as old:
        model = old.train(B, name="line")
        paths = ["/models/line", "/models/line/history", f"/datasets/{model['dataset_id']}/rows"]
        before = [old.get(path) for path in paths]
        running = old.submit(B, max_iterations=100_000, tolerance=0)
        eventually(lambda: old.logged("job started", model_id=running["id"]))
        follow("Back up", old)
    shutil.rmtree(old.data_dir)
    new = Server(tmp_path, database_url=database_url and postgres.new_database())
    follow("Restore", new)
    with new:
        assert [new.get(path) for path in paths] == before
        assert new.predict(model, x=5)["prediction"] == approx(5.2)
        assert new.ended(running)["coefficients"] == approx({"x": 0.6})
        assert new.train(dataset_id=model["dataset_id"], name="line")["version"] == 2


def test_every_setting_is_listed():
    listed = re.findall(r"^\| `GRADSERVE_(\w+)` \|", PAGE, re.M)
    assert sorted(map(str.lower, listed)) == sorted(Settings.model_fields)


def test_a_bad_setting_is_named_in_one_line(tmp_path):
    with Gradserve(tmp_path, "migrate", lease_seconds="soon") as command:
        assert command.process.wait(60) == 1
        [line] = command.log.splitlines()
        assert "GRADSERVE_LEASE_SECONDS" in line


@pytest.mark.parametrize(
    "setting",
    [
        {"database_url": "sqlite://a/b.db"},
        {"database_url": "postgresql://user:secret@localhost/db?bogus=1"},
        {"import_url": "ftp://localhost/files"},
    ],
)
def test_a_url_that_cannot_work_is_refused_before_any_connection(tmp_path, setting):
    with Gradserve(tmp_path, "migrate", **setting) as command:
        assert command.process.wait(60) == 1
    [line] = command.log.splitlines()
    assert "must be" in line and "secret" not in line
