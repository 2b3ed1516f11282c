"""Whether a new version of a name goes live."""

import sqlalchemy as sa

from gradserve.errors import quoted
from gradserve.features.encoding import Encoding
from gradserve.schemas.base import Note
from gradserve.service.jobs.job import Ending
from gradserve.store import records, versions
from gradserve.store.records import Record


def promote(record: Record, new: Encoding, ending: Ending, connection: sa.Connection) -> Ending:
    """Decide, as a named model is published, whether it goes live, and if not say why."""
    pinned = versions.lock(connection, record.name)
    live = versions.live(connection, record.name)
    result = ending.values["result"]
    unfit = None if result["training"]["converged"] else "it did not converge"
    if live and not unfit:
        unfit = _would_break_callers(connection, live, new)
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


def _would_break_callers(connection: sa.Connection, live: Record, new: Encoding) -> str | None:
    old = Encoding.model_validate_json(records.get_part(connection, live.id, "encoding") or b"")
    if new.target.column != old.target.column:
        return f"the live one predicts {quoted(old.target.column)}"
    if added := [name for name in new.types if name not in old.types]:
        return f"it needs {quoted(*added)}, which the live one does not"
    # Text takes any value, so only a change towards a stricter type can turn a caller away.
    if changed := [n for n, kind in new.types.items() if kind not in (old.types[n], "category")]:
        return f"it needs another type of value for {quoted(*changed)}"
    return None
