"""Which version of a name is live."""

import sqlalchemy as sa

from gradserve.errors import Conflict
from gradserve.schemas.models import Name
from gradserve.service.backend import Backend
from gradserve.service.registry.models import find_model
from gradserve.store import records, versions
from gradserve.store.signals import CHANGE
from gradserve.store.tables import models


def get_name(backend: Backend, name: str) -> Name:
    with backend.database.read() as connection:
        find_model(connection, name)
        return _name(connection, name)


def pin_version(backend: Backend, name: str, version: int | None) -> Name:
    with backend.database.write((CHANGE, name)) as connection:
        versions.lock(connection, name)
        record = find_model(connection, name if version is None else f"{name}@{version}")
        if version is not None:
            if record.status != "ready":
                detail = f"Version {version} is {record.status}. Only a ready one can be pinned."
                raise Conflict("model_not_ready", detail)
            # Pinning accepts a change of features, so unpinning must not go back on it.
            if record.result["training"]["converged"]:
                records.update(connection, models, record.id, promoted=True)
        versions.pin(connection, name, version)
        return _name(connection, name)


def _name(connection: sa.Connection, name: str) -> Name:
    live = versions.live(connection, name)
    return Name(
        name=name,
        version=live.version if live else None,
        model_id=live.id if live else None,
        pinned=versions.pinned(connection, name) is not None,
    )
