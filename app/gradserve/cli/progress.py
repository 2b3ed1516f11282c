"""Progress bars, on a terminal only, and the upload that one of them follows."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from rich.console import Console
from rich.progress import Progress

from gradserve.cli.output import printable


def progress_bars() -> Progress:
    """A bar's description is read as markup, so it must never hold users' text."""
    return Progress(
        console=Console(stderr=True),
        disable=not sys.stderr.isatty(),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def upload(name: str, bars: Progress) -> Iterator[dict[str, tuple[str, BinaryIO]]]:
    """A form's file, which the client reads and sends a piece at a time."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
        if not file.seekable():  # a form states its length, which a pipe does not know
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        size = file.seek(0, 2)
        file.seek(0)
        followed = bars.wrap_file(file, size, description="Uploading")
        yield {"file": (printable(Path(name).name), followed)}
