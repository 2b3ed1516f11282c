"""Which version of a name is live."""

import sqlalchemy as sa

from gradserve.errors import Conflict, quoted
from gradserve.features.encoding import Encoding
from gradserve.schemas.base import Note
from gradserve.schemas.models import Name
from gradserve.service.backend import Backend
from gradserve.service.jobs.job import Ending
from gradserve.service.registry.models import find_model
from gradserve.store import records, versions
from gradserve.store.records import Record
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


def with_standing(connection: sa.Connection, record: Record, ending: Ending) -> Ending:
    """Decide, as a named model is published, whether it goes live, and if not say why."""
    pinned = versions.lock(connection, record.name)
    live = versions.live(connection, record.name)
    result = ending.values["result"]
    unfit = None if result["training"]["converged"] else "it did not converge"
    if live and not unfit:
        unfit = _would_break_callers(connection, live, ending.parts["encoding"])
    reason = unfit
    if not unfit and pinned is not None:
        reason = f"version {pinned} is pinned"
    elif not unfit and live and live.version > record.version:
        reason = f"the newer version {live.version} is live"
    if reason:
        message = f"This version did not go live: {reason}. PUT /names/{record.name} can pin it."
        note = Note(code="not_live", message=message)
        result = {**result, "notes": [*result["notes"], note.model_dump()]}
    return Ending(None, {"result": result, "promoted": not unfit}, ending.parts)


def _would_break_callers(connection: sa.Connection, live: Record, encoding: bytes) -> str | None:
    old = Encoding.model_validate_json(records.get_part(connection, live.id, "encoding") or b"")
    new = Encoding.model_validate_json(encoding)
    if new.target.column != old.target.column:
        return f"the live one predicts {quoted(old.target.column)}"
    if added := [name for name in new.types if name not in old.types]:
        return f"it needs {quoted(*added)}, which the live one does not"
    # Text takes any value, so only a change towards a stricter type can turn a caller away.
    if changed := [n for n, kind in new.types.items() if kind not in (old.types[n], "category")]:
        return f"it needs another type of value for {quoted(*changed)}"
    return None


def _name(connection: sa.Connection, name: str) -> Name:
    live = versions.live(connection, name)
    return Name(
        name=name,
        version=live.version if live else None,
        model_id=live.id if live else None,
        pinned=versions.pinned(connection, name) is not None,
    )
