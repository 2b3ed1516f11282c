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

ROBBED = """
from contextlib import suppress
from gradserve.server.processes import prepare
from gradserve.store import records
from gradserve.store.tables import models

def fill():
    with open(backend.settings.data_dir / "filler", "ab", 0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(4096))

backend = prepare()
with backend.database.write() as connection:
    model = records.insert(connection, models, status="ready", dataset_id="", options={})
for _ in range(3):
    backend.database.engine.dispose()  # as at a stop, which removes the log and its index
    fill()
    with backend.database.write(freeing=True):
        fill()
backend.database.engine.dispose()
fill()
backend = prepare()
with backend.database.write(freeing=True) as connection:
    records.remove(connection, models, model.id)
"""


@pytest.mark.parametrize("part_bytes", [50_000, 9_000_000, 28_000_000])
def test_deleting_models_gives_the_room_back(tmp_path, part_bytes):
    run_on_small_disk(tmp_path, FILL_AND_FREE, part_bytes)


def test_a_start_and_a_delete_work_after_another_program_took_what_was_lent(tmp_path):
    run_on_small_disk(tmp_path, ROBBED)


def run_on_small_disk(tmp_path, *code_and_arguments):
    with SmallDisk(tmp_path, megabytes=48) as disk:
        command = (sys.executable, "-c", *code_and_arguments)
        with disk.holds(Process(tmp_path, *command, data_dir=tmp_path / "data")) as script:
            assert script.process.wait(60) == 0, script.log
