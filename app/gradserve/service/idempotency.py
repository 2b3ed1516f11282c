"""Idempotency keys: a retried request gets the resource that the first one made."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from gradserve.errors import Invalid
from gradserve.service.backend import Backend
from gradserve.store import records
from gradserve.store.records import Record


@dataclass(frozen=True)
class Retry:
    """Named as the columns that hold it."""

    idempotency_key: str | None = None
    fingerprint: str | None = None  # of the request


NO_RETRY = Retry()


def once(backend: Backend, table: sa.Table, retry: Retry, make: Callable[[], Record]) -> Record:
    """`make` must store the key. Of concurrent requests, the unique index lets one succeed."""
    if retry.idempotency_key is None:
        return make()
    if earlier := _earlier(backend, table, retry.idempotency_key, retry.fingerprint):
        return earlier
    try:
        return make()
    except IntegrityError:
        return once(backend, table, retry, make)


def _earlier(backend: Backend, table: sa.Table, key: str, fingerprint: str | None) -> Record | None:
    with backend.database.read() as connection:
        found = records.find_by_key(connection, table, key)
    if found and found.fingerprint != fingerprint:
        detail = "This Idempotency-Key was used with a different request. Use a new key."
        raise Invalid("idempotency_key_reused", detail)
    return found
