"""Retraining: a model's dataset with more rows, under its options and its name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sqlalchemy as sa

from gradserve.errors import Conflict, Invalid, NotFound, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.models import Model, Result
from gradserve.schemas.predictions import Evaluation, PredictOptions
from gradserve.schemas.training import TrainOptions, WarmStart
from gradserve.service.backend import Backend
from gradserve.service.datasets.appending import Earlier
from gradserve.service.datasets.contents import Contents
from gradserve.service.datasets.stored import contents_of, find_dataset
from gradserve.service.datasets.uploads import Copy, Upload
from gradserve.service.idempotency import Retry, once
from gradserve.service.jobs.passes import stored_rows
from gradserve.service.registry.cache import ModelCache
from gradserve.service.registry.models import find_model, model_of
from gradserve.service.serving.evaluation import evaluate
from gradserve.service.serving.requests import predictor_for
from gradserve.service.training.submission import insert_job, stored
from gradserve.store import records, versions
from gradserve.store.records import Record
from gradserve.store.tables import datasets, models, names


@dataclass(frozen=True)
class Retraining:
    reference: str
    rows: Upload | str | None  # the new ones; a text is a dataset's id
    changed: Callable[[TrainOptions], TrainOptions]  # makes the new options of the old
    retry: Retry


@dataclass(frozen=True)
class _Base:
    asked: Record  # the model that the reference stands for
    version: Record  # the one whose rows and options are built on
    left_out: list[Record]  # later versions, which have other rows
    deleted: list[int]  # later versions, which may have had other rows


class _Overtaken(Exception):
    """Another version came first, so the rows must be added to that one's."""


def retrain(backend: Backend, cache: ModelCache, asked: Retraining) -> Model:
    def make() -> Record:
        while True:
            try:
                return _queue(backend, cache, asked)
            except _Overtaken:
                continue

    record = once(backend, models, asked.retry, make)
    with backend.database.read() as connection:
        return model_of(connection, record)


def _queue(backend: Backend, cache: ModelCache, asked: Retraining) -> Record:
    with backend.database.read() as connection:
        base = _base(connection, asked.reference)
        earlier = Earlier(base.version.dataset_id, _contents(connection, base.version))
        rows = _rows(backend, connection, asked.rows, earlier)
    options = asked.changed(_inherited(base.version))

    def accept(connection: sa.Connection) -> None:
        dataset.accept(connection)
        if base.asked.name:
            versions.lock(connection, base.asked.name)
            if _base(connection, asked.reference).version.id != base.version.id:
                raise _Overtaken

    with stored(backend, rows, earlier) as dataset:
        previous = _on_new_rows(backend, cache, base.asked, dataset.contents, earlier.contents.rows)
        known = Result(previous=previous, notes=[*_left_out(base), *_deleted(base)])
        return insert_job(backend, replace(dataset, accept=accept), options, asked.retry, known)


def _rows(
    backend: Backend, connection: sa.Connection, new: Upload | str | None, earlier: Earlier
) -> Upload | Copy | str:
    """Rows to add, or the id of a dataset that has them all."""
    if not isinstance(new, str):
        return new or earlier.id
    dataset = find_dataset(connection, new)
    if (appended_to := dataset.options.get("appended_to")) == earlier.id:
        return new
    if appended_to or new == earlier.id:
        detail = (
            f"The dataset {new} is neither new rows alone, nor an append to {earlier.id}, which "
            "this retrain builds on. Send the new rows themselves."
        )
        raise Conflict("rows_overlap", detail)
    contents = contents_of(dataset)
    types = {column.name: column.type for column in contents.profiles}
    return Copy(contents.pieces(backend.storage), types, contents.conventions)


def _base(connection: sa.Connection, reference: str) -> _Base:
    """A name goes on from its newest version that is live or may become so, and so has all rows."""
    asked = find_model(connection, reference)
    later = versions.after(connection, asked.name, asked.version) if asked.name else []
    version = next((each for each in later if each.promoted or _may_go_live(each)), asked)
    if reference != asked.name:
        rolled_back = version.promoted and versions.pinned(connection, asked.name) == asked.version
        if version.dataset_id != asked.dataset_id and not rolled_back:
            detail = (
                f"{asked.name}@{version.version} has other rows, which this would lose. Retrain "
                f"{quoted(asked.name)} by its name, or first roll back to version {asked.version}."
            )
            raise Conflict("newer_rows", detail)
        version = asked
    others = [
        v for v in later if v.version > version.version and v.dataset_id != version.dataset_id
    ]
    last = connection.scalar(sa.select(names.c.last_version).where(names.c.name == asked.name))
    numbers = range(version.version + 1, last + 1) if last else ()
    return _Base(asked, version, others, sorted(set(numbers) - {v.version for v in later}))


def _may_go_live(version: Record) -> bool:
    return version.status in ("queued", "training") and version.options.get("promote") != "never"


def _contents(connection: sa.Connection, model: Record) -> Contents:
    if dataset := records.find(connection, datasets, model.dataset_id):
        return contents_of(dataset)
    detail = f"The model's dataset, {model.dataset_id}, was deleted. Send all rows to POST /train."
    raise NotFound("dataset_not_found", detail)


def _inherited(model: Record) -> TrainOptions:
    """Without what was meant for that one job: a way past the gate, or a model to start from."""
    options = TrainOptions.model_validate(model.options)
    init = "random" if isinstance(options.init, WarmStart) else options.init
    return options.model_copy(update={"promote": "auto", "init": init})


def _on_new_rows(
    backend: Backend, cache: ModelCache, old: Record, contents: Contents, first_row: int
) -> Evaluation | None:
    if old.status != "ready" or first_row == contents.rows:
        return None
    try:
        _, predictor = predictor_for(cache, old.id, PredictOptions(_interval=0.95))
        return evaluate(backend, old.id, predictor, stored_rows(backend, contents, first_row))
    except (Invalid, NotFound):  # no new row has an outcome, or the model has just been deleted
        return None


def _left_out(base: _Base) -> list[Note]:
    if not base.left_out:
        return []
    name, newest = base.version.name, base.left_out[0].version
    listed = quoted(*(f"{name}@{each.version}" for each in base.left_out))
    message = (
        f"This builds on {name}@{base.version.version}. The rows that {listed} added are left out, "
        f"as those versions are not live. If they are sound, send them again; "
        f"they are in the dataset of {name}@{newest}."
    )
    return [Note(code="rows_left_out", message=message, severity="warning")]


def _deleted(base: _Base) -> list[Note]:
    if not base.deleted:
        return []
    name = base.version.name
    listed = quoted(*(f"{name}@{number}" for number in base.deleted))
    message = (
        f"This builds on {name}@{base.version.version}. Any rows that the deleted {listed} added "
        "are left out. If they are sound, send them again."
    )
    return [Note(code="rows_left_out", message=message, severity="warning")]
