"""`gradserve backup` and `gradserve restore`. tests/soak takes backups under churn."""

import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from pytest import approx

from gradserve.errors import Conflict, Invalid
from gradserve.service import backups
from gradserve.service.backups import back_up, restore
from gradserve.store import records
from gradserve.store.tables import datasets, metadata
from tests.harness.server import ENDLESS, Gradserve, Server, eventually
from tests.harness.tables import FILED, B
from tests.store import inside
from tests.store.inside import query

RELEASED = Path(__file__).parents[1] / "released"


def opened(folder, database_url=None):
    return inside.opened(Gradserve(folder, database_url=database_url))


def rows_of(backend):
    with backend.database.read() as connection:
        every = {t.name: t.select().order_by(*t.primary_key) for t in metadata.sorted_tables}
        return {name: connection.execute(select).all() for name, select in every.items()}


@pytest.fixture
def released(tmp_path):
    """The first release's data folder, with SQLite."""
    with tarfile.open(RELEASED / "0.1.0-sqlite.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return tmp_path / "released"


@pytest.fixture
def backup(tmp_path, released):
    with opened(released) as backend:
        back_up(backend, str(tmp_path / "backup"))
    return tmp_path / "backup"


def test_a_backup_of_one_database_restores_into_the_other(tmp_path, database_url, postgres):
    folder = tmp_path / "backup"
    with Server(tmp_path / "old", database_url=database_url) as old:
        model = old.train(B, name="line")
        paths = ["/models/line", "/models/line/history", f"/datasets/{model['dataset_id']}/rows"]
        before = [old.get(path) for path in paths]
        running = old.submit(B, **ENDLESS)
        eventually(lambda: old.logged("job started", model_id=running["id"]))
        assert (command := Gradserve(old.folder, "backup", folder, **old.settings)).run() == 0
        assert command.log == "Backed up and checked 2 models and 2 datasets.\n"
    new = Server(tmp_path, database_url=None if database_url else postgres.new_database())
    assert Gradserve(tmp_path, "restore", folder, **new.settings).run() == 0
    with new:
        assert [new.get(path) for path in paths] == before
        assert new.predict(model, x=5)["prediction"] == approx(5.2)
        eventually(lambda: new.logged("job started", model_id=running["id"]))
        new.post(f"/models/{running['id']}/cancel")
        assert new.train(dataset_id=model["dataset_id"], name="line")["version"] == 2
        assert query(new, "SELECT max(crashes) FROM models") == [(0,)]
    assert folder.stat().st_mode & 0o077 == 0


def test_every_value_survives_a_round_through_postgres(tmp_path, backup, postgres):
    with (
        opened(tmp_path / "first") as first,
        opened(tmp_path / "between", postgres.new_database()) as between,
        opened(tmp_path / "last") as last,
    ):
        restore(first, str(backup))
        restore(between, str(backup))
        back_up(between, str(tmp_path / "again"))
        restore(last, str(tmp_path / "again"))
        assert rows_of(first) == rows_of(between) == rows_of(last)
        assert rows_of(last)["parts"]


def test_a_backup_does_not_upgrade_the_database(released, backup):
    assert query(Gradserve(released), "SELECT * FROM alembic_version") == [("0001",)]


def test_a_dataset_deleted_during_a_backup_is_whole_in_it(tmp_path, each_api, monkeypatch):
    dataset_id, copy = each_api.post("/datasets", {"data": FILED})["id"], backups._copy_pieces
    files = each_api.data_dir / "datasets" / dataset_id

    def delete_and_copy(source, target, pieces):
        assert each_api.http.delete(f"/datasets/{dataset_id}").status_code == 204
        return copy(source, target, {dataset_id: pieces[dataset_id]})

    monkeypatch.setattr(backups, "_copy_pieces", delete_and_copy)
    with opened(each_api.folder, each_api.settings.get("database_url")) as backend:
        back_up(backend, str(tmp_path))
    assert any((tmp_path / "datasets" / dataset_id).iterdir())
    eventually(lambda: not files.exists())


def test_the_keys_that_datasets_list_are_copied_whatever_their_folder(tmp_path, released):
    with opened(released) as backend:
        with backend.database.write() as connection:
            owner, sharer, *_ = connection.execute(sa.select(datasets.c.id, datasets.c.contents))
            records.update(connection, datasets, sharer.id, contents=owner.contents)
            records.remove(connection, datasets, owner.id)
        back_up(backend, str(tmp_path / "backup"))
    with opened(tmp_path) as backend:
        restore(backend, str(tmp_path / "backup"))
        assert backend.storage.exists(*owner.contents["piece_rows"])
        assert not backend.storage.sizes(f"datasets/{sharer.id}")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [flip_a_bit, Path.unlink])
@pytest.mark.parametrize("pattern", ["datasets/*/*", "gradserve.db"])
def test_a_damaged_backup_is_refused_and_restores_no_row(tmp_path, backup, pattern, harm):
    harm(path := next(backup.glob(pattern)))
    with opened(tmp_path) as backend:
        with pytest.raises(Invalid, match=path.name):
            restore(backend, str(backup))
        assert not holds_models(tmp_path / "data")


def holds_models(data_dir):
    with closing(sqlite3.connect(data_dir / "gradserve.db")) as connection:
        tables = connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'models'").fetchall()
        return tables and connection.execute("SELECT 1 FROM models").fetchall()


def test_a_backup_that_cannot_be_whole_fails_and_cannot_be_restored(tmp_path, released):
    next(released.glob("data/datasets/*/*")).write_bytes(b"PAR1")
    with opened(released) as backend, pytest.raises(Invalid, match="missing or damaged"):
        back_up(backend, str(tmp_path / "backup"))
    with opened(tmp_path) as backend, pytest.raises(Invalid, match="not a finished backup"):
        restore(backend, str(tmp_path / "backup"))


def test_nothing_is_overwritten(released, backup):
    with opened(released) as backend:
        for operation in (back_up, restore):
            with pytest.raises(Conflict, match="not empty"):
                operation(backend, str(backup))


def test_a_data_folder_with_no_database_is_not_backed_up_as_empty(tmp_path):
    with opened(tmp_path) as backend, pytest.raises(Invalid, match="no database"):
        back_up(backend, str(tmp_path / "backup"))


def test_a_backup_made_by_hand_restores_and_tells_what_it_lacks(
    tmp_path, database_url, postgres, monkeypatch
):
    """A copy of datasets/ beside the result of VACUUM INTO or of pg_dump."""
    old = tmp_path / "old"
    with tarfile.open(RELEASED / f"0.1.0-{'postgres' if database_url else 'sqlite'}.tar.xz") as tar:
        tar.extractall(old, filter="data")
    if database_url:
        monkeypatch.setenv("PATH", str(postgres.programs), prepend=":")
        subprocess.run(
            ["psql", "-qf", old / "dump.sql", url := postgres.new_database()], check=True
        )
        subprocess.run(["pg_dump", "-Fc", "-f", old / "data/gradserve.dump", url], check=True)
    lost, *kept = sorted(old.glob("data/datasets/*"))
    shutil.rmtree(lost)
    with opened(tmp_path, database_url) as backend:
        restored = restore(backend, str(old / "data"))
        statuses = {row.id: row.status for row in rows_of(backend)["datasets"]}
    assert restored.lost == [lost.name] and restored.models
    assert statuses == {lost.name: "failed"} | {folder.name: "ready" for folder in kept}
    assert len(list(tmp_path.glob("data/datasets/*/*"))) == len(kept)
