"""Ready models, kept in memory. They never change, but what a reference points to may."""

import time
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gradserve.errors import Problem, Unavailable
from gradserve.features.encoding import Encoding
from gradserve.regression.design import Floats
from gradserve.regression.inference import Uncertainty
from gradserve.schemas.base import Note
from gradserve.schemas.models import Model
from gradserve.service.backend import Backend
from gradserve.service.registry.models import find_ready, get_part, ready_model
from gradserve.service.registry.parts import Geometry

# Another process's delete or pin holds here within TRUSTED seconds, even if its signal is lost.
# After RECHECK, one request looks it up again while the others carry on.
TRUSTED, RECHECK = 0.9, 0.45
MODELS, ANALYSES = 512, 8  # how many to keep; an analysis holds terms² numbers


@dataclass(frozen=True)
class Fitted:
    """What a prediction needs."""

    model: Model
    encoding: Encoding

    @cached_property
    def slopes(self) -> Floats:
        coefficients = self.model.coefficients or {}
        return np.array([coefficients[term] or 0.0 for term in self.encoding.terms])

    @cached_property
    def intercept(self) -> float:
        return self.model.intercept or 0.0

    @cached_property
    def caveats(self) -> list[Note]:
        """The notes that go with every prediction."""
        return [note for note in self.model.notes if note.code == "not_converged"]


@dataclass(frozen=True)
class Analysis:
    """What intervals, explanations and tests need besides."""

    geometry: Geometry
    uncertainty: Uncertainty | None
    why_not: Note | None  # why there is no uncertainty to give


@dataclass
class _Known:
    fitted: Fitted
    checked_at: float
    rechecking: bool = False


class ModelCache:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._known: dict[str, _Known] = {}
        self._fitted = lru_cache(MODELS)(self._load)
        self._analysis = lru_cache(ANALYSES)(self._analyse)

    def at_hand(self, reference: str) -> Fitted | None:
        """The model, if it can be had without the database. Otherwise, call `find`."""
        known, now = self._known.get(reference), time.monotonic()
        if known is None or now > known.checked_at + TRUSTED:
            return None
        if now > known.checked_at + RECHECK and not known.rechecking:
            known.rechecking = True
            return None
        return known.fitted

    def get(self, reference: str) -> Fitted:
        known = self._known.get(reference)
        fresh = known and time.monotonic() < known.checked_at + RECHECK
        return known.fitted if known and fresh else self.find(reference)

    def find(self, reference: str) -> Fitted:
        known, now = self._known, time.monotonic()  # `forget` may replace it meanwhile
        try:
            with self.backend.database.read() as connection:
                model_id = find_ready(connection, reference).id
            fitted = self._fitted(model_id)
        except Unavailable:
            if reference not in known:
                raise
            fitted, now = known[reference].fitted, time.monotonic()  # predictions outlast an outage
        except Problem:
            known.pop(reference, None)
            raise
        if len(known) > MODELS:
            known.clear()
        known[reference] = _Known(fitted, now)
        return fitted

    def analysis(self, fitted: Fitted) -> Analysis:
        return self._analysis(fitted.model.id)

    def forget(self, changed: str) -> None:
        """Drop what a change to this model or name may have outdated: it, and every bare name."""
        self._known = {
            reference: known
            for reference, known in self._known.copy().items()
            if changed != known.fitted.model.id and reference != known.fitted.model.name
        }

    def _load(self, model_id: str) -> Fitted:
        encoding = Encoding.model_validate_json(get_part(self.backend, model_id, "encoding"))
        return Fitted(ready_model(self.backend, model_id), encoding)

    def _analyse(self, model_id: str) -> Analysis:
        fitted = self._fitted(model_id)
        geometry = Geometry.unpack(get_part(self.backend, model_id, "geometry"))
        model, objective = fitted.model, geometry.objective
        sigma = model.metrics.residual_std_error if model.metrics else None
        if model.penalty:
            reason = "a penalty biases the coefficients on purpose"
        elif fitted.caveats:
            reason = "descent did not converge"
        elif model.metrics is None or sigma is None:
            reason = "there are no degrees of freedom left: as many coefficients as rows"
        elif model.options["standard_errors"] == "hc3" and geometry.robust_root is None:
            reason = "HC3 is undefined where one row alone decides a coefficient"
        else:
            freedom = model.metrics.rows - len(objective.terms) - objective.intercept
            width, root = len(fitted.slopes), geometry.robust_root
            uncertainty = Uncertainty(objective, width, geometry.weight, freedom, sigma, root)
            return Analysis(geometry, uncertainty, None)
        message = f"There are no standard errors, tests or intervals, because {reason}."
        return Analysis(geometry, None, Note(code="no_inference", message=message))
