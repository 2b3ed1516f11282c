"""The soak in small. Each trial asserts as it goes."""

from tests.soak.backups import under_churn
from tests.soak.crowds import many_clients, many_workers
from tests.soak.full_disk import on_full_disk
from tests.soak.kills import under_kills
from tests.soak.memory import under_cap
from tests.soak.outages import through_outages


def test_random_kills_lose_nothing(tmp_path, database_url):
    assert under_kills(tmp_path, database_url, kills=3, seed=1)["jobs"] > 0


def test_many_workers_publish_each_job_once(tmp_path, database_url):
    assert many_workers(tmp_path, database_url, workers=3, jobs=60)["published"] == 60


def test_a_full_disk_allows_deletes_and_a_restart(tmp_path, database_url):
    assert on_full_disk(tmp_path, database_url, rounds=1, seed=1)["deletes with no room"] == 12


def test_backups_under_churn_are_whole(tmp_path, database_url):
    assert under_churn(tmp_path, database_url, backups=3)["datasets checked"] > 0


def test_predictions_and_jobs_outlast_a_stop_and_a_freeze(tmp_path, postgres):
    # One that waited for the database would take its three seconds to connect.
    assert through_outages(tmp_path, postgres.programs, outages=2)["slowest"] < 3


def test_a_memory_cap_costs_only_the_job_that_cannot_fit(tmp_path):
    assert under_cap(tmp_path, megabytes=700, uploads=6)["workers killed"] == 3


def test_many_clients_never_find_sqlite_locked(tmp_path):
    assert many_clients(tmp_path, clients=64, seconds=2, seed=1)["worst status"] < 300
