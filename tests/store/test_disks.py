"""SQLite on a disk that its own rows have filled. tests/soak fills one in other ways."""

import sys

import pytest

from tests.harness.disk import SmallDisk
from tests.harness.process import Process

FILL_AND_FREE = """
import os, sys
from gradserve.errors import Unavailable
from gradserve.server.processes import prepare
from gradserve.store import records
from gradserve.store.tables import models

backend, stored = prepare(), []
try:
    while True:
        with backend.database.write() as connection:
            model = records.insert(connection, models, status="ready", dataset_id="", options={})
            records.put_parts(connection, model.id, {"part": os.urandom(int(sys.argv[1]))})
        stored.append(model.id)
except Unavailable as problem:
    assert problem.code == "disk_full" and stored
for model_id in stored:
    with backend.database.write(freeing=True) as connection:
        records.remove(connection, models, model_id)
backend.database.tend()
backend.check()
"""


@pytest.mark.parametrize("part_bytes", [50_000, 9_000_000, 28_000_000])
def test_deleting_models_gives_the_room_back(tmp_path, part_bytes):
    with SmallDisk(tmp_path, megabytes=48) as disk:
        command = (sys.executable, "-c", FILL_AND_FREE, part_bytes)
        with disk.holds(Process(tmp_path, *command, data_dir=tmp_path / "data")) as script:
            assert script.process.wait(60) == 0, script.log
