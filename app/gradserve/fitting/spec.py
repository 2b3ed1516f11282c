"""What a fit is asked for, and what can be refused before it begins."""

from dataclasses import dataclass, replace

import numpy as np

from gradserve.errors import Invalid, quoted
from gradserve.features.encoding import Encoding
from gradserve.features.selection import select
from gradserve.features.survey import encode, survey_of_dataset
from gradserve.fitting.outcome import choose_outcome
from gradserve.fitting.passes.surveying import check_levels, survey_rows
from gradserve.fitting.rows import Rows
from gradserve.fitting.splits import check_split
from gradserve.regression.descent.plan import random_start
from gradserve.regression.design import Floats
from gradserve.regression.optima.objective import Objective
from gradserve.schemas.training import Start, TermOptions, TrainOptions


@dataclass(frozen=True)
class Spec:
    options: TrainOptions
    warm_start: Start | None = None  # the coefficients of the model that `init` names

    def start(self, objective: Objective, terms: list[str]) -> tuple[float, Floats]:
        init, start = self.options.init, self.warm_start or Start()
        if init == "random":
            if objective.shrinkage is not None:  # a shrunk term may never vary
                objective = replace(objective, factor=objective.smooth_factor)
            return random_start(objective, self.options.seed)
        if isinstance(init, Start):
            _check_start(start := init, terms)
        slopes = np.array([start.coefficients.get(terms[t]) or 0.0 for t in objective.terms])
        if not objective.mean_squared_error(start.intercept, slopes) < 1e280:
            detail = "The coefficients in init are so large that the cost overflows."
            raise Invalid("bad_start", detail)
        return start.intercept, slopes


def check(rows: Rows, options: TrainOptions) -> Encoding:
    """What a fit will begin with as far as the profiles tell, unless it is bound to fail."""
    selection = select(rows.profiles, options)
    check_split(rows.profiles, selection, options)
    outcome = choose_outcome(rows, selection, options)
    try:
        survey = survey_of_dataset(selection, rows.profiles)
        encoding, _ = encode(selection, survey, outcome, options.penalised)
    except Invalid:
        if not selection.drops_rows:
            raise
        # The fault may lie only in rows that are dropped, and it takes a pass to tell.
        survey = survey_rows(rows, selection, lambda _: None)
        encoding, _ = encode(selection, survey, outcome, options.penalised)
    for (name, _), column in survey.items():
        check_levels(name, column.distinct)
    if not _needs_rows(selection.options):
        bounds_of(encoding, options)
        if isinstance(options.init, Start):
            _check_start(options.init, encoding.terms)
    searches = options.penalty and options.penalty.strength == "auto"
    if searches and len(rows) < options.cv_folds:
        raise too_few_to_search()
    return encoding


def _needs_rows(options: TermOptions) -> bool:
    """Whether the profiles cannot tell what the terms will be called."""
    return bool(options.categorical or options.date_parts or options.blank_marks or options.splines)


def bounds_of(encoding: Encoding, options: TrainOptions) -> Floats | None:
    """Rows of each term's lowest and highest slope. A category's name stands for all its terms."""
    if not options.bounds:
        return None
    bounds = np.tile([[-np.inf], [np.inf]], len(encoding.terms))
    for name, ends in options.bounds.items():
        own = [term == name for term in encoding.terms]
        own = own if any(own) else [columns == [name] for columns in encoding.term_columns]
        if not any(own):
            detail = f"bounds names {quoted(name)}, but the terms are {quoted(*encoding.terms)}."
            raise Invalid("unknown_term", detail)
        for side, end in enumerate(ends):
            bounds[side, own] = bounds[side, own] if end is None else end
    return bounds


def too_few_to_search() -> Invalid:
    detail = "There are too few rows to choose a strength. Give one, or lower cv_folds."
    return Invalid("too_few_rows", detail)


def _check_start(start: Start, terms: list[str]) -> None:
    if unknown := sorted(start.coefficients.keys() - set(terms)):
        detail = f"init names {quoted(*unknown)}, but the terms are {quoted(*terms)}."
        raise Invalid("unknown_term", detail)
    if max(abs(value or 0) for value in (start.intercept, *start.coefficients.values())) > 1e140:
        raise Invalid("bad_start", "The coefficients in init must be smaller than 1e140.")
