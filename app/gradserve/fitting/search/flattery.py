"""Taking the luck of a search out of what a fit says of itself."""

from dataclasses import replace

from gradserve.model.fitted import FittedModel
from gradserve.schemas.base import Schema
from gradserve.schemas.models import Result, Search

_ERRORS = ("rmse", "mae", "median_error", "log_loss", "brier", "pinball_loss")


def without_luck(result: Result, model: FittedModel, found: Search) -> tuple[Result, FittedModel]:
    factor, statistics = found.optimism, model.statistics
    scores = {
        "metrics": _worsened(result.metrics, "cv_", factor),
        "validation": _worsened(result.validation, "", factor),
    }
    if statistics and (own := statistics.calibration):
        wider = replace(own, residuals=own.residuals * factor)
        model = replace(model, statistics=replace(statistics, calibration=wider))
    return result.model_copy(update={"search": found, **scores}), model


def _worsened(scores: Schema | None, prefix: str, factor: float) -> Schema | None:
    if scores is None:
        return None
    changed = {}
    for name, value in scores:
        if name.startswith(prefix) and isinstance(value, float):
            if (kind := name.removeprefix(prefix)) in _ERRORS:
                changed[name] = value * factor
            elif kind == "deviance":
                changed[name] = value * factor**2
            elif kind == "r2":
                changed[name] = 1 - (1 - value) * factor**2
    return scores.model_copy(update=changed)
