"""Loading a workbook on trial, in a process of its own with limited memory.

The library lays a sheet out as a full grid, and aborts the process if that cannot be allocated. The
child runs this file as a script, so it must import nothing from `gradserve`.
"""

import io
import resource
import subprocess
import sys
from contextlib import suppress
from typing import BinaryIO

from python_calamine import CalamineWorkbook


def loads_within(file: BinaryIO, sheet: int, memory: int) -> bool:
    file.seek(0)
    command = [sys.executable, "-P", __file__, str(sheet), str(memory)]
    child = subprocess.run(command, input=file.read(), capture_output=True, check=False)
    return child.returncode == 0


def _load(sheet: int, memory: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    content = io.BytesIO(sys.stdin.buffer.read())
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    with suppress(BaseException):  # the parent will meet the same error, and can explain it
        CalamineWorkbook.from_filelike(content).get_sheet_by_index(sheet, load_merged_cells=False)


if __name__ == "__main__":
    _load(int(sys.argv[1]), int(sys.argv[2]))
