from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest
from pytest import approx

from gradserve.errors import Invalid, Unavailable
from gradserve.settings import Settings
from gradserve.store.database import Database
from gradserve.store.migrate import migrate
from gradserve.store.postgres import parameters_of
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


def test_the_urls_own_parameters_win(tmp_path, postgres):
    url = postgres.new_database()
    given = Gradserve(tmp_path, database_url=f"{url}?application_name=mine&connect_timeout=17")
    assert query(given, "SHOW application_name") == [("mine",)]
    with database_of(given).read() as connection:
        parameters = connection.connection.driver_connection.info.get_parameters()
    assert parameters["connect_timeout"] == "17"
    assert query(Gradserve(tmp_path, database_url=url), "SHOW application_name") == [("gradserve",)]


def test_of_several_hosts_the_one_that_takes_writes_is_used(tmp_path, postgres, own_postgres):
    url = f"postgresql://gradserve@127.0.0.1:{own_postgres.port},127.0.0.1:{postgres.port}/postgres"
    port = partial(query, Gradserve(tmp_path, database_url=url), "SELECT inet_server_port()")
    assert port() == [(own_postgres.port,)]
    with psycopg.connect(own_postgres.url("postgres")) as connection:
        connection.execute("ALTER DATABASE postgres SET default_transaction_read_only = on")
    assert port() == [(postgres.port,)]
    with pytest.raises(Unavailable):
        database_of(Gradserve(tmp_path, database_url=own_postgres.url("postgres"))).check()
    with own_postgres.stopped():
        assert port() == [(postgres.port,)]


@pytest.mark.parametrize(
    ("written", "meant"), [("a/b+c=", "a/b+c="), ("50%", "50%"), ("a%40b", "a@b"), ("a?#", "a?#")]
)
def test_a_password_needs_no_more_escapes_than_it_must(written, meant):
    assert parameters_of(f"me:{written}@127.0.0.1/db")["password"] == meant


@pytest.mark.parametrize(("state", "code"), [("53100", "disk_full"), ("XX001", "database_damaged")])
def test_a_fault_that_postgres_reports_is_named_and_fails_the_check(
    tmp_path, postgres, state, code
):
    database = database_of(Gradserve(tmp_path, database_url=postgres.new_database()))
    database.check()
    with pytest.raises(Unavailable) as met, database.write() as connection:
        connection.exec_driver_sql(f"DO $$ BEGIN RAISE SQLSTATE '{state}'; END $$")
    with pytest.raises(Unavailable) as checked:
        database.check()
    assert met.value.code == checked.value.code == code


@pytest.mark.parametrize(
    "url", ["mysql://me:secret@127.0.0.1/db", "postgresql://me:secret/db", "sqlite://", "secret"]
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(Invalid, match="GRADSERVE_DATABASE_URL") as refusal:
        Database(Settings(database_url=url))
    assert "secret" not in refusal.value.detail
