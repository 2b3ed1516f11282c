"""The Python client. It needs httpx and the schemas; polars is loaded only for a frame."""

from gradserve.client.client import Client
from gradserve.client.models import Model
from gradserve.client.outcomes import GradserveWarning, JobFailed
from gradserve.errors import Problem

__all__ = ["Client", "GradserveWarning", "JobFailed", "Model", "Problem"]
