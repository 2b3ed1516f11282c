"""`python -m bench [PART…]` prints Markdown tables. It needs Linux, java and wrk."""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from bench import (
    accuracy,
    families,
    growth,
    honesty,
    options,
    pieces,
    serving,
    terms,
    training,
    weekly,
    wide,
)
from bench.measure import WORK

PARTS = {
    part.__name__[6:]: part
    for part in (
        *(training, families, serving, growth, wide, options, pieces, weekly),
        *(accuracy, honesty, terms),
    )
}

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {', '.join(unknown)}. Choose from: {', '.join(PARTS)}.")
PROGRAMS = {"training": "java", "families": "java", "serving": "wrk"}
needed = sorted({PROGRAMS[name] for name in sys.argv[1:] or PARTS if name in PROGRAMS})
if missing := [program for program in needed if not shutil.which(program)]:
    sys.exit(f"Install {' and '.join(missing)}. On Debian: apt install default-jre-headless wrk")
WORK.mkdir(exist_ok=True)
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        PARTS[name].run(Path(folder))
