import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from pytest import approx

from gradserve.errors import Invalid
from gradserve.settings import Settings
from gradserve.store.database import Database
from gradserve.store.migrate import migrate
from tests.harness.server import Gradserve, Server, eventually, refused
from tests.harness.tables import B
from tests.store.inside import database_of, query

ANOTHER_WRITER = """
import sys
from pathlib import Path
from gradserve.store.sqlite import Sqlite
with Sqlite(Path(sys.argv[1]), Path(), patience=0.05).write(None, freeing=False):
    pass
"""


def test_it_syncs_its_log_at_every_commit(api):
    assert query(api, "PRAGMA journal_mode") == [("wal",)]
    assert query(api, "PRAGMA synchronous") == [(2,)]


def test_no_process_commits_while_another_may_be_checkpointing(tmp_path, monkeypatch):
    """That is from when SQLite lets go of its own lock, until the commit returns."""
    migrate(database := database_of(Gradserve(tmp_path, data_dir=tmp_path)))
    command, tries = [sys.executable, "-c", ANOTHER_WRITER, tmp_path / "gradserve.db"], []

    def commit(connection):
        connection.commit()
        tries.append(subprocess.run(command, capture_output=True, text=True))

    monkeypatch.setattr(database.engine.dialect, "do_commit", commit)
    with database.write() as connection:
        connection.exec_driver_sql("INSERT INTO names VALUES ('a', 1, NULL)")
    assert tries[0].returncode == 1 and "database is locked" in tries[0].stdout
    assert subprocess.run(command).returncode == 0


def test_a_version_without_returning_is_refused(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(Invalid, match=r"SQLite 3\.34\.1, and gradserve needs 3\.35"):
        Database(Settings())


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(Invalid, match="absent"):
        Database(Settings(database_url=f"sqlite:///{tmp_path}/absent/a.db"))


def test_four_slashes_give_an_absolute_path_and_three_a_relative_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (tmp_path / "absolute.db", "relative.db"):
        migrate(database_of(Gradserve(tmp_path, database_url=f"sqlite:///{path}")))
        assert (tmp_path / path).exists()


def test_damaged_pages_fail_readiness_and_kill_no_worker(tmp_path):
    with Server(tmp_path) as server:
        model = server.train(B)
        assert server.stop() == 0
        path = server.data_dir / "gradserve.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            pages = dict(connection.execute("SELECT name, rootpage FROM sqlite_master"))
        with path.open("r+b") as file:
            for name in ("tallies", "datasets_by_status"):  # which /ready's own query never reads
                file.seek((pages[name] - 1) * 4096)
                file.write(b"\xff" * 4096)
        server.start()
        eventually(lambda: len(server.logged("database unavailable", code="database_damaged")) > 1)
        assert refused(server.http.get("/ready"), 503, "Restore") == "database_damaged"
        assert "in database main" not in server.log  # the check's heading, in place of its finding
        assert refused(server.http.post("/datasets", json={"data": B}), 503) == "database_damaged"
        assert server.predict(model, x=5)["prediction"] == approx(5.2)
        assert not server.logged("process ended")
