import subprocess
from contextlib import ExitStack

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gradserve.errors import Invalid
from gradserve.store.migrate import migrate
from gradserve.store.tables import metadata
from tests.harness.server import Gradserve
from tests.store.inside import database_of, query


@pytest.fixture
def command(tmp_path, database_url):
    (tmp_path / "data").mkdir()
    return Gradserve(tmp_path, "migrate", database_url=database_url)


def test_the_migrated_schema_is_the_declared_one(command):
    migrate(database := database_of(command))
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []


def test_processes_that_start_together_all_migrate(command):
    with ExitStack() as stack:
        all_ = [Gradserve(command.folder, "migrate", **command.settings) for _ in range(4)]
        for one in all_:
            stack.enter_context(one)
        assert [(one.process.wait(), one.log) for one in all_] == [(0, "")] * 4
    assert len(query(command, "SELECT * FROM alembic_version")) == 1


def test_a_database_from_a_newer_release_is_refused_untouched(command, database_url, postgres):
    def contents():
        if database_url is None:
            return (command.data_dir / "gradserve.db").read_bytes()
        dump = subprocess.check_output([postgres.programs / "pg_dump", database_url], text=True)
        return [line for line in dump.splitlines() if not line.startswith("\\")]  # a random token

    migrate(database := database_of(command))
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = contents()
    for arguments in (["serve", "--port", 0], ["worker"]):
        with Gradserve(command.folder, *arguments, **command.settings) as refusing:
            assert refusing.process.wait(60) == 1
            assert "newer release" in refusing.log
    assert contents() == before


def test_a_database_that_cannot_hold_all_text_is_refused(tmp_path, postgres):
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(Invalid, match="Create it in UTF8"):
        migrate(database_of(Gradserve(tmp_path, "migrate", database_url=postgres.url("latin"))))
