"""The search itself: take each candidate that clearly lowers the held-out loss."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from gradserve.errors import Invalid
from gradserve.fitting.progress import Report
from gradserve.fitting.search.attempts import Attempt, Judge
from gradserve.fitting.search.candidates import Candidate, Proposer
from gradserve.fitting.search.sample import keys_of
from gradserve.schemas.models import Choice

# The standard errors by which the loss must fall. A pair is the likeliest of very many.
CLEAR, CLEAR_PAIR = 1, 2
# And the share of it, which grows with the terms that it takes. Another scale is harder to read.
WORTH, WORTH_A_TERM, WORTH_A_SCALE = 0.001, 8e-5, 0.03
PATIENCE = 5  # candidates of a kind that may fail in a row
MOST_PAIRS = 20
FEWEST_ADDED, MOST_ADDED = 150, 750  # terms that a search has room for
PRODUCTS = 4e11  # rows times terms², which is what a pass over all rows costs
LINK_PASSES = 8  # how many times that a loss other than squared error costs


@dataclass
class Greedy:
    judge: Judge
    proposer: Proposer
    best: Attempt
    report: Report
    choices: list[Choice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.first_terms = sum(self.best.encoding.widths)

    def run(self) -> "Greedy":
        for candidate in self.proposer.cell_parts(self.best):
            self.consider(candidate)
        self.report(0.05)
        self.take_curves()
        self.report(0.2)
        if self.take_scale():
            self.take_curves()
        self.take_pairs()
        for candidate in self.proposer.no_trends(self.best):
            self.consider(candidate, clear=0)
        self.report(1)
        return self

    def take_curves(self) -> None:
        failures = 0
        for candidate in self.proposer.curves(self.best):
            if failures < PATIENCE:
                failures = 0 if self.consider(candidate) else failures + 1

    def take_scale(self) -> bool:
        attempts = []
        for scale in self.proposer.scales():
            with suppress(np.linalg.LinAlgError, ValueError):  # a link may overflow
                attempt = self.judge.fresh(scale.added_to(self.best.options), self.best)
                attempts += [(attempt, scale)] * bool(np.isfinite(attempt.error))
        return bool(attempts) and self._take(*min(attempts, key=lambda pair: pair[0].error), CLEAR)

    def take_pairs(self) -> None:
        tried: set[str] = set()
        for taken in range(MOST_PAIRS):
            self.report(1 - 0.7 * 0.85**taken)
            untried = [each for each in self.proposer.pairs(self.best) if each.name not in tried]
            for candidate in untried[:PATIENCE]:
                tried.add(candidate.name)
                if self.consider(candidate, CLEAR_PAIR):
                    break
            else:
                return

    def consider(self, candidate: Candidate, clear: float = CLEAR) -> bool:
        self.report(0)
        options = candidate.added_to(self.best.options)
        try:
            encoding = self.judge.sample.encoding(options)
        except Invalid:  # such as for a term that would have another's name
            return False
        if sum(encoding.widths) > self._room or keys_of(encoding) == keys_of(self.best.encoding):
            return False
        if not self._take(self.judge.varied(self.best, options, encoding), candidate, clear):
            return False
        gain = self.choices[-1].gain or 0
        if not self.best.scale.is_linear and gain > 0.05:  # the working weights are out of date
            self.best = self.judge.fresh(options, self.best)
        if gain > 0.005 and (finer := self.proposer.finer(self.best, candidate.name)):
            self.consider(finer)
        return True

    @property
    def _room(self) -> float:
        sample = self.judge.sample
        passes = 1 if self.best.scale.is_linear else LINK_PASSES
        affordable = (PRODUCTS / passes / sample.rows) ** 0.5 - self.first_terms
        added = min(max(affordable, FEWEST_ADDED), MOST_ADDED / passes**0.25) / sample.outputs
        return float(self.first_terms + added)

    def _take(self, attempt: Attempt, candidate: Candidate, clear: float) -> bool:
        best, saved = self.best, self.best.losses - attempt.losses
        added = sum(attempt.encoding.widths) - sum(best.encoding.widths)
        worth = WORTH_A_SCALE if candidate.kind == "scale" else max(WORTH, WORTH_A_TERM * added)
        needed = max(clear * saved.std() / len(saved) ** 0.5, worth * best.losses.mean())
        exact = best.losses.mean() < 1e-12 * self.judge.sample.outcomes.var()
        if exact or not saved.mean() > needed:
            return False
        gain = 1 - attempt.error / best.error
        self.choices.append(Choice(kind=candidate.kind, name=candidate.name, gain=gain))
        self.best = attempt
        return True
