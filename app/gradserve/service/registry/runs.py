"""Descents side by side, for the cost plot."""

from dataclasses import dataclass

import numpy as np

from gradserve.errors import Conflict
from gradserve.regression.design import Floats
from gradserve.schemas.models import Model
from gradserve.service.backend import Backend
from gradserve.service.registry.models import get_history, get_model


@dataclass(frozen=True)
class Trace:
    model: Model
    iterations: Floats
    costs: Floats

    @property
    def passes(self) -> Floats:
        """An iteration is one pass over the rows, unless it takes only a batch of them."""
        training = self.model.training
        if not training or not training.passes:
            return self.iterations
        return self.iterations * (training.passes / training.iterations)


def runs_of(backend: Backend, references: list[str]) -> list[Trace]:
    """Each model's cost by iteration, however its job ended, if descent has begun."""
    models = {model.id: model for model in (get_model(backend, each) for each in references)}
    runs = []
    for model in models.values():
        if (history := get_history(backend, model.id)).iteration:
            runs.append(Trace(model, np.array(history.iteration), np.array(history.cost)))
    if not runs:
        status = next(iter(models.values())).status
        detail = f"The model's status is {status}, and descent has taken no step: there is no cost."
        raise Conflict("model_not_ready", detail)
    return runs
