"""gradserve: regression by gradient descent, behind a REST API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradserve.client import Client, GradserveWarning, JobFailed, Model, Problem

__all__ = ["Client", "GradserveWarning", "JobFailed", "Model", "Problem"]


def __getattr__(name: str) -> object:
    """The client is loaded on first use, which keeps the command line and the server quick."""
    if name not in __all__:
        raise AttributeError(f"module 'gradserve' has no attribute {name!r}")
    return getattr(import_module("gradserve.client"), name)
