"""Ready models, kept in memory. They never change, but what a reference points to may.

So references are checked in the background, and what is known outlasts any outage.
"""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from gradserve.errors import Unavailable
from gradserve.model.fitted import FittedModel
from gradserve.model.packing import model_from, statistics_from
from gradserve.schemas.models import Model
from gradserve.service.backend import Backend
from gradserve.service.registry.models import find_ready, get_part, ready_model

# Another process's delete or pin holds here within TRUSTED seconds, even if its signal is lost.
# One that is in use is checked after RECHECK, so that no request has to wait for that.
TRUSTED, RECHECK = 0.9, 0.45
PATIENCE = 0.25  # seconds that a request waits for a check, of a reference that has lain unused
AWAY = 10  # seconds for which none waits, once the database has failed one or been slower
MODELS, WHOLE_MODELS = 512, 8  # how many to keep; with its statistics one holds terms² numbers


class ReadyModel(NamedTuple):
    model: Model  # its public record
    fitted: FittedModel


@dataclass
class _Known:
    ready: ReadyModel
    checked_at: float
    checking: bool = False


class ModelCache:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._known: dict[str, _Known] = {}
        self._changes = threading.Condition()  # guards writes to `_known`, and tells of them
        self._checks = ThreadPoolExecutor(4)
        self._away_until = self._doubted_at = -math.inf
        self._ready = lru_cache(MODELS)(self._load)
        self._whole: dict[str, ReadyModel] = {}  # by id, the latest used last

    def at_hand(self, reference: str) -> ReadyModel | None:
        """The model, if it can be had with no wait. Otherwise, call `find`."""
        known, now = self._known.get(reference), time.monotonic()
        if known is None:
            return None
        if now > known.checked_at + RECHECK and not known.checking:
            known.checking = True
            self._checks.submit(self._check, reference, known)
        return known.ready if now < max(known.checked_at + TRUSTED, self._away_until) else None

    def find(self, reference: str) -> ReadyModel:
        self._await_check(reference, PATIENCE)
        if known := self._known.get(reference):
            return known.ready
        began, ready = time.monotonic(), self._look_up(reference)
        with self._changes:
            self._keep(reference, _Known(ready, began if began > self._doubted_at else -math.inf))
        return ready

    def whole(self, ready: ReadyModel) -> ReadyModel:
        """The same with its statistics."""
        if whole := self.whole_at_hand(ready):
            return whole
        statistics = statistics_from(partial(get_part, self.backend, ready.model.id))
        whole = ReadyModel(ready.model, replace(ready.fitted, statistics=statistics))
        latest = [*self._whole.copy().items(), (ready.model.id, whole)]
        self._whole = dict(latest[-WHOLE_MODELS:])
        return whole

    def whole_at_hand(self, ready: ReadyModel) -> ReadyModel | None:
        if whole := self._whole.pop(ready.model.id, None):
            self._whole[ready.model.id] = whole
        return whole

    def doubt(self, changed: str) -> list[str]:
        """Start to check the references that a change to this id or name may have outdated."""
        with self._changes:
            self._doubted_at = time.monotonic()
            outdated = {
                reference: _Known(known.ready, -math.inf)
                for reference, known in self._known.items()
                if changed in (reference, known.ready.model.id)
            }
            self._known |= outdated
        for reference in outdated:
            self.at_hand(reference)
        return list(outdated)

    def refresh(self, changed: str) -> None:
        """For a change made here, whose caller may count on it in its very next request."""
        self._away_until = -math.inf  # the database has just answered
        for reference in self.doubt(changed):
            self._await_check(reference, AWAY)

    def _await_check(self, reference: str, seconds: float) -> None:
        def settled() -> bool:
            return reference not in self._known or self.at_hand(reference) is not None

        with self._changes:
            if not self._changes.wait_for(settled, seconds):
                self._away_until = time.monotonic() + AWAY

    def _check(self, reference: str, known: _Known) -> None:
        began = time.monotonic()
        try:
            found: _Known | None = _Known(self._look_up(reference), began)
            self._away_until = -math.inf
        except Unavailable:
            found = _Known(known.ready, time.monotonic())
            self._away_until = began + AWAY
        except Exception:  # deleted, or whatever else: the next request will meet it, and report it
            found = None
        with self._changes:
            if self._known.get(reference) is known:  # or else a later check is under way
                self._keep(reference, found)

    def _keep(self, reference: str, known: _Known | None) -> None:
        if known:
            self._known[reference] = known
        else:
            del self._known[reference]
        if len(self._known) > MODELS:
            del self._known[min(self._known, key=lambda other: self._known[other].checked_at)]
        self._changes.notify_all()

    def _look_up(self, reference: str) -> ReadyModel:
        with self.backend.database.read() as connection:
            model_id = find_ready(connection, reference).id
        return self._ready(model_id)

    def _load(self, model_id: str) -> ReadyModel:
        fitted = model_from(partial(get_part, self.backend, model_id))
        return ReadyModel(ready_model(self.backend, model_id), fitted)
