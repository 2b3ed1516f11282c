"""Finding, listing, cancelling and deleting models."""

import re

import sqlalchemy as sa

from gradserve.errors import Conflict, Invalid, NotFound, quoted
from gradserve.model.packing import unpack
from gradserve.schemas.base import Note, Page
from gradserve.schemas.models import History, Model, Status
from gradserve.schemas.training import NAME_PATTERN
from gradserve.service.backend import Backend
from gradserve.store import queue, records, versions
from gradserve.store.records import Record
from gradserve.store.signals import CHANGE
from gradserve.store.tables import models

_NAMED = re.compile(f"({NAME_PATTERN.strip('^$')})(?:@([0-9]{{1,9}}))?")


def find_model(connection: sa.Connection, reference: str) -> Record:
    """By id, by `name@version`, or by name: the live version, or with none the newest."""
    found = None
    if records.is_id(reference):
        found = records.find(connection, models, reference)
    elif named := _NAMED.fullmatch(reference):
        name, version = named.groups()
        if version:
            found = versions.numbered(connection, name, int(version))
        else:
            found = versions.live(connection, name) or versions.newest(connection, name)
    if found is None:
        detail = f"There is no model {quoted(reference)}. GET /models lists them."
        raise NotFound("model_not_found", detail)
    return found


def get_model(backend: Backend, reference: str) -> Model:
    with backend.database.read() as connection:
        return model_of(connection, find_model(connection, reference))


def find_ready(connection: sa.Connection, reference: str) -> Record:
    """A model that may answer under this reference."""
    record = find_model(connection, reference)
    if record.status != "ready":
        why = f" {record.error['detail']}" if record.error else ""
        raise Conflict("model_not_ready", f"The model's status is {record.status}, not ready.{why}")
    unfit = reference == record.name and not record.promoted
    if unfit and versions.pinned(connection, reference) != record.version:
        newest = f"{reference}@{record.version}"
        detail = f"{quoted(reference)} has no live version. Ask for {newest}, or pin one."
        raise Conflict("no_live_version", detail)
    return record


def ready_model(backend: Backend, reference: str) -> Model:
    with backend.database.read() as connection:
        return model_of(connection, find_ready(connection, reference))


def list_models(
    backend: Backend, limit: int, cursor: str | None, name: str | None, status: Status | None
) -> Page[Model]:
    with backend.database.read() as connection:
        found, after = records.page(connection, models, limit, cursor, name=name, status=status)
        return Page[Model](items=[model_of(connection, record) for record in found], next=after)


def cancel_model(backend: Backend, reference: str) -> Model:
    model_id = get_model(backend, reference).id
    with backend.database.write((CHANGE, model_id), freeing=True) as connection:
        queue.cancel(connection, queue.TRAINING, model_id)
        model = model_of(connection, find_model(connection, model_id))
    if model.status != "cancelled":
        raise Conflict("already_ended", f"The model is already {model.status}: nothing to cancel.")
    return model


def delete_model(backend: Backend, reference: str) -> str:
    """Returns the id that the reference stood for."""
    model = get_model(backend, reference)
    if reference == model.name:
        detail = f"A bare name is never deleted. Give a version, as in {reference}@{model.version}."
        raise Invalid("version_needed", detail)
    with backend.database.write((CHANGE, model.id), freeing=True) as connection:
        if model.name and versions.lock(connection, model.name) == model.version:
            detail = f"This version is pinned. Pin another, or unpin, by PUT /names/{model.name}."
            raise Conflict("version_pinned", detail)
        records.remove(connection, models, model.id)
    return model.id


def get_history(backend: Backend, reference: str, with_path: bool = False) -> History:
    with backend.database.read() as connection:
        model_id = find_model(connection, reference).id
        figures = records.get_part(connection, model_id, "history")
        path = records.get_part(connection, model_id, "path") if with_path else None
    if figures is None:
        return History()
    iteration, cost, gradient_norm, step_size = unpack(figures)["rows"].T.tolist()
    history = {"iteration": iteration, "cost": cost, "gradient_norm": gradient_norm}
    if path is not None:
        arrays = unpack(path)
        at, intercept, *slopes = arrays["rows"].T.tolist()
        coefficients = dict(zip(arrays["terms"], slopes, strict=True))
        history |= {"path_iteration": at, "intercept": intercept, "coefficients": coefficients}
    return History.model_validate({**history, "step_size": step_size})


def get_part(backend: Backend, model_id: str, name: str) -> bytes:
    """A part that every ready model has."""
    with backend.database.read() as connection:
        content = records.get_part(connection, model_id, name)
    if content is None:
        raise NotFound("model_not_found", f"The model {quoted(model_id)} has been deleted.")
    return content


def model_of(connection: sa.Connection, record: Record) -> Model:
    fields = {**record._mapping, **record.result, "target": record.options["target"]}
    if record.name and record.status == "ready":
        fields |= _standing(connection, record)
    return Model.model_validate(fields)


def _standing(connection: sa.Connection, record: Record) -> dict[str, object]:
    """Whether a version is live now, and if not why."""
    live, pinned = versions.standing(connection, record.name)
    if live == record.version:
        return {"live": True}
    reason = f"version {pinned} is pinned" if pinned else f"the newer version {live} is live"
    if not record.promoted:
        reason = record.held_back
    elif live and live > record.version:  # it has had its turn, which is no news
        return {"why_not_live": reason}
    message = f"This version is not live: {reason}. PUT /names/{record.name} can pin it."
    notes = [Note(code="not_live", message=message), *record.result["notes"]]
    return {"why_not_live": reason, "notes": notes}
