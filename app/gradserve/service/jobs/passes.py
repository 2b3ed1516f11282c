"""Where a pass over a dataset's pieces runs: on threads, or on a cluster."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from gradserve.fitting import Rows
from gradserve.service.backend import Backend
from gradserve.service.datasets.contents import Contents
from gradserve.settings import Settings
from gradserve.threads import on_threads


def runner(settings: Settings) -> Callable[..., Any]:
    if not settings.dask_scheduler:
        return on_threads
    from gradserve.service.jobs.cluster import on_cluster  # Dask is an optional extra

    return partial(on_cluster, settings.dask_scheduler)


def local_rows(backend: Backend, contents: Contents, first_row: int = 0) -> Rows:
    pieces = partial(contents.pieces, backend.storage, first_row=first_row)
    return Rows(contents.profiles, pieces, conventions=contents.conventions)


def stored_rows(backend: Backend, contents: Contents, first_row: int = 0) -> Rows:
    rows = local_rows(backend, contents, first_row)
    if not (address := backend.settings.dask_scheduler):
        return rows
    from gradserve.service.jobs.cluster import pass_on_cluster

    return replace(rows, run=partial(pass_on_cluster, address, secrets.token_hex(8)))
