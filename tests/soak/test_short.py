"""The soak in small. Each trial asserts as it goes."""

from tests.soak.crowds import many_clients, many_workers
from tests.soak.kills import under_kills


def test_random_kills_lose_nothing(tmp_path, database_url):
    assert under_kills(tmp_path, database_url, kills=3, seed=1)["jobs"] > 0


def test_many_workers_publish_each_job_once(tmp_path, database_url):
    assert many_workers(tmp_path, database_url, workers=3, jobs=60)["published"] == 60


def test_many_clients_never_find_sqlite_locked(tmp_path):
    assert many_clients(tmp_path, clients=64, seconds=2, seed=1)["worst status"] < 300
