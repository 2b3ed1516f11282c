"""A progress bar on standard error, if that is a terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def on_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def uploading(file: IO[bytes], shown: bool) -> Iterator[IO[bytes]]:
    """The file, moving a bar as it is read."""
    if not shown:
        yield file
        return
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    with _bars() as bars:
        yield bars.wrap_file(file, size, description="Uploading")  # type: ignore[arg-type]


@contextmanager
def working(shown: bool) -> Iterator[Callable[[str, float], None]]:
    """Call it with a job's status and progress. The status is read as markup."""
    if not shown:
        yield lambda _status, _progress: None
        return
    with _bars() as bars:
        bar = bars.add_task("Queued", total=1)
        yield lambda status, done: bars.update(bar, description=status.title(), completed=done)


def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
