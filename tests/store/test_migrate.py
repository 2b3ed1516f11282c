import subprocess
from contextlib import ExitStack

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from gradserve.errors import Invalid
from gradserve.store.migrate import VERSION_TABLE, migrate, upgrade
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
        options = {"compare_server_default": True, "version_table": VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []


def test_processes_that_start_together_all_migrate(command):
    with ExitStack() as stack:
        all_ = [Gradserve(command.folder, "migrate", **command.settings) for _ in range(4)]
        for one in all_:
            stack.enter_context(one)
        assert [(one.process.wait(), one.log) for one in all_] == [(0, "")] * 4
    assert len(query(command, "SELECT * FROM gradserve_version")) == 1


def test_a_database_from_a_newer_release_is_refused_untouched(command, database_url, postgres):
    def contents():
        if database_url is None:
            return (command.data_dir / "gradserve.db").read_bytes()
        dump = subprocess.check_output([postgres.programs / "pg_dump", database_url], text=True)
        return [line for line in dump.splitlines() if not line.startswith("\\")]  # a random token

    migrate(database := database_of(command))
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE gradserve_version SET version_num = '9999'")
    before = contents()
    for arguments in (["serve", "--port", 0], ["worker"]):
        with Gradserve(command.folder, *arguments, **command.settings) as refusing:
            assert refusing.process.wait(60) == 1
            assert "newer release" in refusing.log
    assert contents() == before


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.description and cursor.fetchall()


@pytest.mark.parametrize("theirs", ["3f2a9c", "0001"])
def test_another_applications_migrations_are_left_alone(tmp_path, postgres, theirs):
    url = postgres.new_database()
    sql(url, f"CREATE TABLE alembic_version AS SELECT '{theirs}' AS version_num")
    for _ in range(2):
        migrate(database_of(Gradserve(tmp_path, database_url=url)))
    assert sql(url, "SELECT * FROM alembic_version") == [(theirs,)]
    assert sql(url, "SELECT count(*) FROM models") == [(0,)]


@pytest.mark.parametrize("others", [[], ["3f2a9c"]])
def test_the_first_releases_revision_moves_to_our_own_table(command, others):
    with (database := database_of(command)).alone() as connection:
        upgrade(connection, "0001")
        connection.exec_driver_sql(
            "CREATE TABLE alembic_version AS SELECT * FROM gradserve_version"
        )
        connection.exec_driver_sql("DROP TABLE gradserve_version")
        for other in others:
            connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{other}')")
    migrate(database)
    assert len(query(command, "SELECT * FROM gradserve_version")) == 1
    if others:
        assert query(command, "SELECT * FROM alembic_version") == [(*others,)]
    else:
        with database.read() as connection:
            assert not sa.inspect(connection).has_table("alembic_version")


def test_a_role_that_may_not_create_tables_is_told_in_one_line(tmp_path, postgres):
    url = postgres.new_database()
    sql(url, "CREATE ROLE plain LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    command = Gradserve(tmp_path, "migrate", database_url=url.replace("gradserve@", "plain@"))
    assert command.run() == 1
    [line] = command.log.splitlines()
    assert "permission denied" in line and "GRANT" in line


def test_a_table_of_the_same_name_is_refused_with_a_remedy_that_works(tmp_path, postgres):
    url = postgres.new_database()
    sql(url, "CREATE TABLE models (theirs int)")
    with pytest.raises(Invalid, match='"models" already exists') as refusal:
        migrate(database_of(Gradserve(tmp_path, database_url=url)))
    sql(url, "CREATE SCHEMA gradserve")
    remedy = refusal.value.detail.split()[-1]
    migrate(database_of(Gradserve(tmp_path, database_url=url + remedy)))
    assert sql(url, "SELECT count(id) FROM gradserve.models") == [(0,)]


def test_a_database_that_cannot_hold_all_text_is_refused(tmp_path, postgres):
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with pytest.raises(Invalid, match="Create it in UTF8"):
        migrate(database_of(Gradserve(tmp_path, "migrate", database_url=postgres.url("latin"))))
