"""Whether a new version may replace the live one, and how it keeps that one's contract."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from gradserve.errors import Invalid, figure, quoted
from gradserve.features.design import outcomes_of
from gradserve.features.encoding import Encoding
from gradserve.features.terms import Variable
from gradserve.fitting.judging.validation import HeldOut
from gradserve.fitting.rows import Rows
from gradserve.model.evaluation import misses_of
from gradserve.model.fitted import FittedModel
from gradserve.model.prediction import Predictor
from gradserve.regression.design import Floats
from gradserve.regression.families import Quantile
from gradserve.schemas.models import Result
from gradserve.tables import conformed, matching_names

TENFOLD = 7  # a change of units, with room for the target to have moved as well
# How much more error is clearly more. Scores in time order rest on fewer, less alike stretches.
WORSE, WORSE_IN_TIME, WORSE_ON_OTHER_ROWS = 1.1, 1.5, 1.5
STEADY_GROUPS = 20  # with fewer, one more group can change the held-out error out of recognition


@dataclass(frozen=True)
class Version:
    result: Result
    model: FittedModel  # with its statistics


def objection(new: Version, live: Version, held_out: HeldOut, rows: Rows) -> str | None:
    """Why `new`, which was fitted to `rows`, should not go live."""
    encoding = new.model.encoding
    return (
        next(_refusals(encoding, _named_as(encoding, live.model.encoding)), None)
        or _rescaled(new.model, live.model)
        or _useless(new.result, live.result, held_out)
        or _worse(new, live, held_out, rows)
    )


def in_order_of(live: Encoding, new: Encoding) -> Encoding:
    """With the live one's order of features, and reading any matrix as that one does."""
    live = _named_as(new, live)
    order = dict.fromkeys([*(name for name in live.types if name in new.types), *new.types])
    wider = [names for names in (list(live.types), *live.matrices) if set(names) > set(order)]
    types = {name: new.types[name] for name in order}
    return new.changed(types=types, matrices=[*wider, *(m for m in new.matrices if m not in wider)])


def _named_as(new: Encoding, live: Encoding) -> Encoding:
    """The live one's columns under the new one's names. A request may have either letter case."""
    names = matching_names([live.target.column, *live.types], [new.target.column, *new.types])

    def renamed(variable: Variable) -> Variable:
        return variable.model_copy(update={"column": names.get(variable.column, variable.column)})

    return live.changed(
        target=renamed(live.target),
        types={names.get(name, name): kind for name, kind in live.types.items()},
        variables=list(map(renamed, live.variables)),
        matrices=[[names.get(name, name) for name in matrix] for matrix in live.matrices],
    )


def _refusals(new: Encoding, live: Encoding) -> Iterator[str]:
    """How it would turn away a request that the live one answers."""
    if new.target.column != live.target.column:
        yield f"the live one predicts {quoted(live.target.column)}"
    if (meaning := _meaning(live)) != _meaning(new) and not _same_chances(new, live):
        yield f"the live one predicts {meaning}"
    if lost := [label for label in live.outcome.classes if label not in new.outcome.classes]:
        yield f"it never predicts {quoted(*lost)}, which the live one does"
    if added := [name for name in new.types if name not in live.types]:
        yield f"it needs {quoted(*added)}, which the live one does not"
    if changed := [name for name, kind in new.types.items() if kind != live.types[name]]:
        yield f"it needs another type of value for {quoted(*changed)}"
    if live.fills_blanks and not new.fills_blanks:
        yield "it refuses blanks, which the live one fills"
    known = {(c.column, c.part): c.levels for c in live.layout.categories if not c.takes_any}
    for category in (each for each in new.layout.categories if not each.takes_any):
        levels = known.get((category.column, category.part))
        if levels is None and not category.part:
            yield f"it refuses new values of {quoted(category.column)}, which the live one takes"
        elif gone := [v for v in levels or [] if v is not None and v not in category.codes]:
            yield f"unlike the live one, it refuses {quoted(*gone)} for {quoted(category.name)}"
    least = {quantity.column: quantity.low for quantity in live.layout.quantities}
    for quantity in new.layout.quantities:
        if quantity.log and (low := least.get(quantity.column, 1)) <= 0:
            yield f"it takes the log of {quoted(quantity.column)}, where the live one saw {low:g}"


def _meaning(encoding: Encoding) -> str:
    """Of its `prediction`."""
    outcome = encoding.outcome
    if outcome.name == "binomial":
        return f"the probability of {quoted(outcome.classes[1])}"
    if outcome.name == "quantile" and outcome.parameter != 0.5:
        return f"the {outcome.parameter:g} quantile"
    return "a label" if outcome.classes else "an amount"


def _same_chances(*encodings: Encoding) -> bool:
    """The mean of 0 and 1 is the probability of 1."""
    return all(
        each.outcome.classes in ([], ["0", "1"]) and (each.target.low, each.target.high) == (0, 1)
        for each in encodings
    ) and all(each.outcome.name in ("gaussian", "binomial") for each in encodings)


def _rescaled(new: FittedModel, live: FittedModel) -> str | None:
    if new.encoding.outcome.classes:
        return None
    # Wild rows move the mean alone, and a share of zeros near a half the median alone.
    pairs = [pair for pair in zip(_sizes(new), _sizes(live), strict=True) if any(pair)]
    if not pairs or any(min(pair) * TENFOLD >= max(pair) for pair in pairs):
        return None
    now, before = pairs[0]
    sizes = f"typically {figure(now)}, and the live one's {figure(before)}"
    return f"its target is {sizes}: check the units"


def _sizes(model: FittedModel) -> tuple[float, float]:
    assert model.statistics
    sizes = abs(outcomes_of(model.encoding, model.statistics.sample.actual))
    return float(sizes.mean()), float(np.median(sizes))


def _unsteady(new: Result, live: Result, held_out: HeldOut) -> bool:
    """Whether the new one's error on unseen groups is no fair match for the live one's."""
    if not new.validation or new.validation.by != "group":
        return False
    alike = live.validation and live.validation.by == "group"
    return not alike or held_out.table[new.validation.column or ""].n_unique() < STEADY_GROUPS


def _useless(new: Result, live: Result, held_out: HeldOut) -> str | None:
    assert new.metrics and live.metrics
    ours, theirs = new.metrics.errors(), live.metrics.errors()
    if not (ours.against_baseline >= 0.99 and theirs.against_baseline < 0.95):
        return None
    if _unsteady(new, live, held_out) and ours.own < 0.9 * ours.baseline:
        return None
    return (
        f"its held-out {ours.name} ({figure(ours.held_out)}) is no better than the mean's "
        f"({figure(ours.baseline)}), while the live one's {theirs.name} "
        f"({figure(theirs.held_out)}) is well under the mean's ({figure(theirs.baseline)})"
    )


def _worse(new: Version, live: Version, held_out: HeldOut, rows: Rows) -> str | None:
    assert new.result.metrics and live.result.metrics
    count, live_count = new.result.metrics.rows, live.result.metrics.rows
    # A handful of rows cannot show that a model is worse, so they must show that it is better.
    scant = 4 * count < live_count and count < 10 * (new.model.objective.parameters + 1)
    too_few = (
        f"its {count:,} rows do not show it better than the live one, which had {live_count:,}"
    )
    theirs = _live_predictions(live.model, new.model.encoding, held_out, rows)
    if theirs is None or len(theirs) < 2:
        return too_few if scant else _worse_by_own_score(new.result, live.result)
    encoding, shares = new.model.encoding, held_out.weights / held_out.weights.mean()
    outcomes, ours = (
        outcomes_of(encoding, own) for own in (held_out.targets, held_out.predictions)
    )
    name, power, (losses, live_losses) = _losses(encoding, outcomes, ours, theirs)
    losses, live_losses = shares * losses, shares * live_losses
    if scant:
        return None if _clearly_more(live_losses, losses, 2**power) else too_few
    live_rmse = math.sqrt(np.mean(shares * misses_of(outcomes, theirs) ** 2))
    flattery = _flattery(live.result, live_rmse)
    if _unsteady(new.result, live.result, held_out):  # unseen, the groups would cost it as much
        flattery = max(flattery, new.result.metrics.errors().against_own)
    live_losses *= flattery ** (1 if encoding.outcome.family.robust else 2)
    in_time = new.result.validation and new.result.validation.by == "time"
    factor = (WORSE_IN_TIME if in_time else WORSE) ** power
    negligible = np.mean(misses_of(outcomes, ours) ** 2) <= 1e-12 * (outcomes**2).mean()
    if negligible or not _clearly_more(losses, live_losses, factor):
        return None
    new_loss, live_loss = (own.mean() ** (1 / power) for own in (losses, live_losses))
    figures = f"its {name} is {figure(new_loss)}, and the live one's {figure(live_loss)}"
    return f"on the same {len(losses):,} rows {figures}"


def _losses(
    encoding: Encoding, outcomes: Floats, *predictions: Floats
) -> tuple[str, int, list[Floats]]:
    """The new family's measure: its name, the power of it that they average to, and each row's."""
    family = encoding.outcome.family
    if family.robust:  # it was asked to disregard wild rows, so it is not judged by them
        losses = [
            Quantile(encoding.outcome.parameter or 0.5).pinball(outcomes, p) for p in predictions
        ]
        most = 10 * np.quantile(np.maximum(*losses), 0.75) or np.inf
        return "pinball loss", 1, [own.clip(max=most) for own in losses]
    if family.link == "identity":
        return "error", 2, [(outcomes - own) ** 2 for own in predictions]
    # A live model of another family may predict what this one's loss rules out.
    least = 1e-6 if encoding.outcome.classes else 1e-3 * outcomes.mean()
    means = [
        own.clip(least, 1 - least if encoding.outcome.classes else np.inf) for own in predictions
    ]
    etas = [logit(own) if family.link == "logit" else np.log(own) for own in means]
    return "loss", 1, [family.losses(outcomes, eta) for eta in etas]


def _live_predictions(
    live: FittedModel, new: Encoding, held_out: HeldOut, rows: Rows
) -> Floats | None:
    """None if the new rows lack what it needs."""
    types = live.encoding.types
    if not types.keys() <= {profile.name for profile in rows.profiles}:
        return None
    try:
        table = held_out.table
        if not types.keys() <= set(table.columns):  # which costs a pass
            table = rows.take([*types, live.encoding.target.column], held_out.numbers)
        table = conformed(table, types, live.encoding.conventions)
    except Invalid:
        return None
    scores = Predictor(live).score_every_row(table)
    predictions, known = scores.predictions, live.encoding.outcome.classes
    if new.outcome.name == "multinomial" and scores.probabilities is not None:
        predictions = scores.probabilities @ np.equal.outer(known, new.outcome.classes)
    return predictions if np.isfinite(predictions).all() else None


def _flattery(live: Result, error: float) -> float:
    """By how much its `error` would be larger if it had not been fitted to these very rows."""
    assert live.metrics
    ratio, expected = live.metrics.errors().against_own, live.validation and live.validation.rmse
    return max(min(ratio, (expected or math.inf) / error), 1) if ratio > 0 and error else 1


def _clearly_more(losses: Floats, others: Floats, factor: float) -> bool:
    """On average by this factor, and beyond chance."""
    gaps = losses - others
    # Where a few rows hold most of a vast gap, its standard error is vast too.
    certain = gaps.mean() > 2 * gaps.std() / len(gaps) ** 0.5 or losses.mean() > 9 * others.mean()
    return bool(certain and losses.mean() > factor * others.mean())


def _worse_by_own_score(new: Result, live: Result) -> str | None:
    error, live_error = ((r.validation and r.validation.rmse) or math.nan for r in (new, live))
    if not error > WORSE_ON_OTHER_ROWS * live_error:
        return None
    return f"its held-out error is {figure(error)}, and the live one's {figure(live_error)}"
