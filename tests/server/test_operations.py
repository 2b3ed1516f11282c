"""docs/operations.md, as it is written."""

import re
from pathlib import Path

import pytest

from gradserve.settings import Settings
from tests.harness.server import Gradserve

PAGE = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()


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
