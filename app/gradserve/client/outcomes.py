"""What the server says, as Python's exceptions and warnings."""

import inspect
import warnings
from contextlib import suppress

import httpx

from gradserve import errors
from gradserve.errors import Problem
from gradserve.schemas.base import Failure, Note
from gradserve.schemas.datasets import Dataset
from gradserve.schemas.models import Model

CHECK_URL = "Is gradserve running there? Check the URL."

_BY_STATUS = {kind.status: kind for kind in Problem.__subclasses__()}


class JobFailed(Problem):
    """Training or an import failed, or was cancelled. `job` is the model or the dataset."""

    def __init__(self, job: Model | Dataset) -> None:
        error = job.error or Failure(code=job.status, detail=f"The job was {job.status}.")
        super().__init__(error.code, error.detail)
        self.job, self.args = job, (job,)  # pickle makes it anew from `args`


class GradserveWarning(UserWarning):
    """A note of the server's that should be read."""

    def __init__(self, note: Note) -> None:
        super().__init__(note)
        self.note, self.code = note, note.code

    def __str__(self) -> str:
        return self.note.message


def warn(note: Note) -> None:
    """A note that is a warning is issued from the caller's own line. So is one on rows that were
    left out as totals: a program has no other sign that some of its rows did not count."""
    if note.severity != "warning" and note.code != "total_rows":
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals["__name__"].startswith(("gradserve.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(GradserveWarning(note), stacklevel=level)


def refusal(response: httpx.Response) -> Problem:
    """The exception that the server raised. A proxy's own answer has the code `refused`."""
    status = response.status_code
    code, detail = "refused", f"The server answered {status} {response.reason_phrase}. {CHECK_URL}"
    with suppress(ValueError, KeyError, AttributeError):
        said = response.json()
        code = str(said.get("code", code))
        detail = str(said.get("detail") or said["error"])
    if status == errors.Unauthorized.status:
        detail = "The server needs a valid key. Set GRADSERVE_API_KEY."
    problem = _BY_STATUS.get(status, Problem)(code, detail)
    problem.status = status
    return problem
