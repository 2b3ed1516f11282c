from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from pytest import approx

from gradserve.errors import Invalid, Unavailable
from gradserve.settings import Settings
from gradserve.store.database import Database
from gradserve.store.migrate import migrate
from tests.harness.postgres import Postgres
from tests.harness.server import Gradserve, Server, eventually, ok, refused
from tests.harness.tables import B
from tests.store.inside import database_of, job_row, query

TRAIN = {"data": B, "target": "y"}


@pytest.fixture
def own_postgres(postgres):
    with Postgres(postgres.programs) as cluster:
        yield cluster


def test_api_and_worker_ride_out_a_postgres_crash(tmp_path, own_postgres):
    with (
        Server(tmp_path, database_url=own_postgres.new_database()) as server,
        ThreadPoolExecutor() as pool,
    ):
        served = server.train(B)
        server.predict(served, x=1)
        waiting = pool.submit(server.train, B, max_iterations=100_000, tolerance=0)
        eventually(lambda: len(server.logged("job started")) == 2)
        eventually(lambda: server.get("/models")["items"][0]["progress"])
        own_postgres.stop("immediate")
        for answer in (
            server.http.get("/ready"),
            server.http.get("/models"),
            server.http.post("/train", json=TRAIN),
            server.http.delete(f"/models/{served['id']}"),
        ):
            assert refused(answer, 503) == "database_unavailable"
            assert int(answer.headers["retry-after"]) > 0
        assert server.get("/health") == {"status": "ok"}
        assert any('status="503"' in name for name in server.metrics())
        eventually(lambda: len(server.logged("database unavailable")) > 12)
        assert server.predict(served, x=5)["prediction"] == approx(5.2)
        own_postgres.start()
        assert waiting.result()["coefficients"] == approx({"x": 0.6})
        assert server.train(B)["status"] == "ready"
        assert not server.logged("process ended")


def test_a_job_waits_for_a_database_that_fails_it_as_it_starts(tmp_path, postgres):
    with Server(tmp_path, "--workers", 0, database_url=postgres.new_database()) as server:
        model = server.submit(B)
        with psycopg.connect(server.settings["database_url"], autocommit=True) as connection:
            # Only the job's own first read fails, as it would if Postgres went at that moment.
            connection.execute("""
                CREATE FUNCTION away() RETURNS json LANGUAGE plpgsql
                    AS 'BEGIN RAISE admin_shutdown; END';
                ALTER TABLE datasets RENAME contents TO kept;
                ALTER TABLE datasets RENAME TO hidden;
                CREATE VIEW datasets AS SELECT *, away() AS contents FROM hidden;
            """)
            with Gradserve(tmp_path, "worker", **server.settings) as worker:
                eventually(lambda: len(worker.logged("job will retry")) > 3, 60)
                connection.execute(
                    "CREATE OR REPLACE VIEW datasets AS SELECT *, kept AS contents FROM hidden"
                )
                assert server.ended(model)["status"] == "ready"
                assert job_row(server, model).attempt == 1


def test_a_session_that_stalls_inside_a_statement_is_ended(tmp_path, postgres):
    settings = {"database_url": postgres.new_database(), "lease_seconds": 1}
    with Server(tmp_path, "--workers", 0, **settings) as server:
        model = server.submit(B)
        with database_of(server).engine.connect() as connection:
            wire = connection.connection.driver_connection.pgconn
            wire.exec_(b"BEGIN; SELECT 1 FROM models FOR UPDATE")
            wire.enter_pipeline_mode()  # a statement whose last message never comes
            wire.send_query_params(b"SELECT 1", [])
            wire.send_flush_request()
            wire.flush()
            assert server.post(f"/models/{model['id']}/cancel")["status"] == "cancelled"
            connection.invalidate()


def test_a_stalled_sqlite_writer_holds_up_writes_alone_and_not_for_ever(tmp_path):
    with Server(tmp_path, lease_seconds=1) as server:
        model = server.train(B)
        with database_of(server).write(), ThreadPoolExecutor() as pool:
            write = pool.submit(server.http.post, "/train", json=TRAIN)
            assert server.predict(model, x=5)["prediction"] == approx(5.2)
            assert len(server.get("/models")["items"]) == 1
            assert not write.done()
            assert refused(write.result(), 503) == "database_unavailable"
        assert ok(server.http.post("/train?wait=60", json=TRAIN))["status"] == "ready"


def test_a_read_only_postgres_is_unavailable_for_writes(tmp_path, postgres):
    database = database_of(Gradserve(tmp_path, "migrate", database_url=postgres.new_database()))
    migrate(database)
    with pytest.raises(Unavailable), database.write() as connection:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY; DELETE FROM models")


def test_sqlite_syncs_its_log_at_every_commit(api):
    assert query(api, "PRAGMA journal_mode") == [("wal",)]
    assert query(api, "PRAGMA synchronous") == [(2,)]


@pytest.mark.parametrize(
    "url", ["mysql://me:secret@127.0.0.1/db", "postgresql://me:secret/db", "sqlite://", "secret"]
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(Invalid, match="GRADSERVE_DATABASE_URL") as refusal:
        Database(Settings(database_url=url))
    assert "secret" not in refusal.value.detail
