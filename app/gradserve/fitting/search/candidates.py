"""What might improve an attempt, the likeliest first, leaving alone whatever the user has set."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from gradserve.features.blocks import LARGE_POOL, default_knots, takes_large_pools
from gradserve.features.origins import name_of
from gradserve.features.terms import Curve, Variable
from gradserve.fitting.search.attempts import Attempt
from gradserve.fitting.search.sample import DATE_PARTS, Sample
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.models import ChoiceKind
from gradserve.schemas.training import Start, TrainOptions

PAIRED_FEATURES, PAIRED_LEVELS = 30, 60  # the most that pairs are made from
MOST_KNOTS = 48
LINK_ROWS = 200_000  # past this, the many passes of a log link would take too long
NEARLY_POISSON = 1.2  # a Tweedie power, for amounts that are not counts


@dataclass(frozen=True)
class Candidate:
    kind: ChoiceKind
    name: str
    additions: dict[str, Any]  # to the options

    def added_to(self, options: TrainOptions) -> TrainOptions:
        fields = {name: _with(getattr(options, name), new) for name, new in self.additions.items()}
        return options.model_copy(update=fields)


def _with(old: Any, new: Any) -> Any:
    if isinstance(new, dict):
        return old | {name: _with(old.get(name), each) for name, each in new.items()}
    if isinstance(new, list):
        return [*(old or []), *(each for each in new if each not in (old or []))]
    return new


@dataclass(frozen=True)
class Proposer:
    sample: Sample
    asked: TrainOptions

    def safeguards(self) -> Iterator[Candidate]:
        """What makes every row predictable, and no prediction impossible. These need not gain."""
        asked, encoding = self.asked, self.sample.encoding(self.asked)
        for name, kind in encoding.types.items():
            coded = kind == "category" or name in asked.categorical
            able = (
                takes_large_pools(encoding) or self.sample.survey[name, None].distinct <= LARGE_POOL
            )
            if coded and able and name not in (*asked.pooled, *self._fixed):
                yield Candidate("pooled", name, {"pooled": [name]})
        plain = encoding.outcome.family.link == "identity" and not encoding.target.log
        if plain and self._least >= 0 and not asked.non_negative:
            yield Candidate("non_negative", asked.target, {"non_negative": True})

    def scales(self) -> Iterator[Candidate]:
        asked, sample = self.asked, self.sample
        in_own_units = self._fixed or asked.init not in ("random", "zeros")
        if sample.outcome.name != "gaussian" or asked.target in asked.log or in_own_units:
            return
        if self._least > 0:
            yield Candidate("scale", "log", {"log": [asked.target]})
        if asked.family == "auto" and self._least >= 0 and sample.rows <= LINK_ROWS:
            if (sample.outcomes % 1).any():
                yield Candidate(
                    "scale", "tweedie", {"family": "tweedie", "tweedie_power": NEARLY_POISSON}
                )
            else:
                yield Candidate("scale", "poisson", {"family": "poisson"})

    def cell_parts(self, attempt: Attempt) -> Iterator[Candidate]:
        """Parts of dates, and marks for blanks."""
        survey, imputes = self.sample.survey, self.asked.missing == "impute"
        for name, kind in attempt.encoding.types.items():
            for part in DATE_PARTS if kind == "date" and name not in self.asked.date_parts else []:
                if survey[name, part].distinct > 1:
                    label = name_of((name, part))
                    yield Candidate(
                        "date_part", label, {"date_parts": {name: [part]}, "pooled": [label]}
                    )
            if survey[name, None].type != "category" and survey[name, None].missing and imputes:
                yield Candidate("blank_mark", name, {"blank_marks": [name]})

    def no_trends(self, attempt: Attempt) -> Iterator[Candidate]:
        options = attempt.options
        used = {*options.splines, *self._shaped, *(n for ns in options.interactions for n in ns)}
        for name in [name for name in options.date_parts if name not in used]:
            yield Candidate("no_trend", name, {"no_trend": [name]})

    def curves(self, attempt: Attempt) -> list[Candidate]:
        promise = {
            variable.column: max(_promise(attempt, _bins(values, count)) for count in (3, 8, 24))
            for variable, values in self._features(attempt)
            if self._may_bend(variable, values) and variable.column not in attempt.options.splines
        }
        ranked = sorted(promise, key=promise.__getitem__, reverse=True)
        return [Candidate("curve", name, {"splines": [name]}) for name in ranked]

    def pairs(self, attempt: Attempt) -> list[Candidate]:
        count = int(np.clip((len(attempt.linear) / 50) ** 0.5, 2, 8))
        bins = {}
        bends = set()
        for variable, values in self._features(attempt):
            name = name_of((variable.column, variable.part))
            if not variable.coded:
                bins[name] = _bins(values, count)
                bends |= {name} if self._may_bend(variable, values) else set()
            elif values.max() < PAIRED_LEVELS and variable.part != "blank":
                bins[name] = values.astype(np.intp).clip(min=0)
        explained = attempt.linear - np.average(attempt.linear, weights=attempt.products.weights)
        matters = {name: _promise(attempt, own, explained) for name, own in bins.items()}
        names = sorted(bins, key=matters.__getitem__)[-PAIRED_FEATURES:]
        taken = list(map(set, attempt.options.interactions))
        promise = {
            (a, b): _promise(attempt, bins[a] * (bins[b].max() + 1) + bins[b])
            for a, b in combinations([name for name in bins if name in names], 2)
            if {a, b} not in taken
        }
        return [
            Candidate(
                "pair",
                ":".join(pair),
                {"interactions": [list(pair)], "splines": [n for n in pair if n in bends]},
            )
            for pair in sorted(promise, key=promise.__getitem__, reverse=True)
            if promise[pair] > 0
        ]

    def finer(self, attempt: Attempt, name: str) -> Candidate | None:
        """More knots for a curve or a pair, unless its columns have too few values for them."""
        encoding, rows = attempt.encoding, self.sample.rows
        factors = next(
            (encoding.factors(b) for b in encoding.blocks if encoding.name(b) == name), []
        )
        knots = attempt.options.knots.get(name) or default_knots(rows, len(factors) > 1)
        own = [len(factor.knots) for factor in factors if isinstance(factor, Curve)]
        if name in self.asked.knots or max(own, default=0) < 0.6 * knots or knots >= MOST_KNOTS:
            return None
        more = min(round(knots * (1.7 if len(own) > 1 else 2.4)), MOST_KNOTS)
        return Candidate("knots", name, {"knots": {name: more}})

    def _features(self, attempt: Attempt) -> Iterator[tuple[Variable, Floats]]:
        layout, cells = attempt.encoding.layout, self.sample.cells(attempt.encoding)
        variables: list[Variable] = [*layout.quantities, *layout.categories]
        for variable, values in zip(variables, [*cells.numbers.T, *cells.codes.T], strict=True):
            if variable.column not in (attempt.encoding.offset, *self._fixed):
                yield variable, values

    def _may_bend(self, variable: Variable, values: Floats) -> bool:
        between = (values.min() < values) & (values < values.max())
        return not variable.coded and variable.column not in self._shaped and bool(between.any())

    @cached_property
    def _shaped(self) -> set[str]:
        """The columns whose terms a curve would replace."""
        asked = self.asked
        return {*asked.polynomial, *self._fixed, *(n for ns in asked.interactions for n in ns)}

    @cached_property
    def _fixed(self) -> set[str]:
        """The columns that have a term with a bound or a start."""
        asked, encoding = self.asked, self.sample.encoding(self.asked)
        named = {*asked.bounds, *(asked.init.coefficients if isinstance(asked.init, Start) else ())}
        each = zip(encoding.terms, encoding.term_columns, strict=True)
        return named.union(*(columns for term, columns in each if term in named))

    @property
    def _least(self) -> float:
        return next(p.low or 0 for p in self.sample.profiles if p.name == self.asked.target)


def _bins(values: Floats, count: int) -> Indices:
    some = values[:: len(values) // 2000 + 1]
    edges = np.unique(np.quantile(some, np.arange(1, count) / count, method="lower"))
    # A least value that many rows share gets a bin of its own.
    return np.searchsorted(edges, values, side="left" if edges[0] == some.min() else "right")


def _promise(attempt: Attempt, bins: Indices, residuals: Floats | None = None) -> float:
    """The squared error that a mean for each bin would save on rows that it had not seen."""
    weights = attempt.products.weights
    scores = weights * (attempt.residuals if residuals is None else residuals)
    sums, squares, sizes = (np.bincount(bins, each) for each in (scores, scores**2, weights))
    return float(((sums**2 - squares) / (sizes + 10 * weights.mean())).sum())
