import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness.postgres import Postgres, find_postgres  # noqa: E402
from tests.harness.server import Server  # noqa: E402

DATABASES = ["sqlite", "postgres"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skip is a failure: there, whatever a test needs has been installed."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("GRADSERVE_REFERENCE_DATA")
    if not folder:
        pytest.skip("GRADSERVE_REFERENCE_DATA names no folder")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_postgres()):
        pytest.skip("Postgres is not installed")
    with Postgres(programs) as cluster:
        yield cluster


@pytest.fixture(params=DATABASES)
def database_url(request):
    """An empty database of each kind. None is SQLite in the data folder."""
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """A server on SQLite that all tests share."""
    with Server(tmp_path_factory.mktemp("sqlite")) as server:
        yield server


@pytest.fixture(scope="session")
def api_on_postgres(tmp_path_factory, postgres):
    with Server(
        tmp_path_factory.mktemp("postgres"), database_url=postgres.new_database()
    ) as server:
        yield server


@pytest.fixture(params=DATABASES)
def each_api(request):
    """The shared server on each database."""
    return request.getfixturevalue("api" if request.param == "sqlite" else "api_on_postgres")
