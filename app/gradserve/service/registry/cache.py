"""Ready models, kept in memory. They never change, but what a reference points to may."""

import time
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from gradserve.errors import Problem, Unavailable
from gradserve.model.fitted import FittedModel
from gradserve.model.packing import model_from, statistics_from
from gradserve.schemas.models import Model
from gradserve.service.backend import Backend
from gradserve.service.registry.models import find_ready, get_part, ready_model

# Another process's delete or pin holds here within TRUSTED seconds, even if its signal is lost.
# After RECHECK, one request looks it up again while the others carry on.
TRUSTED, RECHECK = 0.9, 0.45
MODELS, WHOLE_MODELS = 512, 8  # how many to keep; with its statistics one holds terms² numbers


class ReadyModel(NamedTuple):
    model: Model  # its public record
    fitted: FittedModel


@dataclass
class _Known:
    ready: ReadyModel
    checked_at: float
    rechecking: bool = False


class ModelCache:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._known: dict[str, _Known] = {}
        self._ready = lru_cache(MODELS)(self._load)
        self._whole = lru_cache(WHOLE_MODELS)(self._load_whole)

    def at_hand(self, reference: str) -> ReadyModel | None:
        """The model, if it can be had without the database. Otherwise, call `find`."""
        known, now = self._known.get(reference), time.monotonic()
        if known is None or now > known.checked_at + TRUSTED:
            return None
        if now > known.checked_at + RECHECK and not known.rechecking:
            known.rechecking = True
            return None
        return known.ready

    def get(self, reference: str) -> ReadyModel:
        known = self._known.get(reference)
        fresh = known and time.monotonic() < known.checked_at + RECHECK
        return known.ready if known and fresh else self.find(reference)

    def find(self, reference: str) -> ReadyModel:
        known, now = self._known, time.monotonic()  # `forget` may replace it meanwhile
        try:
            with self.backend.database.read() as connection:
                model_id = find_ready(connection, reference).id
            ready = self._ready(model_id)
        except Unavailable:
            if reference not in known:
                raise
            ready, now = known[reference].ready, time.monotonic()  # predictions outlast an outage
        except Problem:
            known.pop(reference, None)
            raise
        if len(known) > MODELS:
            known.clear()
        known[reference] = _Known(ready, now)
        return ready

    def whole(self, ready: ReadyModel) -> ReadyModel:
        """The same with its statistics."""
        return self._whole(ready.model.id)

    def forget(self, changed: str) -> None:
        """Drop what a change to this model or name may have outdated: it, and every bare name."""
        self._known = {
            reference: known
            for reference, known in self._known.copy().items()
            if changed != known.ready.model.id and reference != known.ready.model.name
        }

    def _load(self, model_id: str) -> ReadyModel:
        fitted = model_from(partial(get_part, self.backend, model_id))
        return ReadyModel(ready_model(self.backend, model_id), fitted)

    def _load_whole(self, model_id: str) -> ReadyModel:
        model, fitted = self._ready(model_id)
        statistics = statistics_from(partial(get_part, self.backend, model_id))
        return ReadyModel(model, replace(fitted, statistics=statistics))
