"""A search from start to end, and again without some rows, to learn what of its gain is luck."""

from collections.abc import Collection
from statistics import mean

import numpy as np

from gradserve.fitting.progress import Progress, Report
from gradserve.fitting.rows import Rows
from gradserve.fitting.search.attempts import Attempt, Judge
from gradserve.fitting.search.candidates import Proposer
from gradserve.fitting.search.greedy import Greedy
from gradserve.fitting.search.sample import Pairs, sample_of
from gradserve.schemas.models import Choice, Search
from gradserve.schemas.training import TrainOptions

SHARE = 0.45  # of a job's progress
FEWEST_ROWS, MANY_ROWS = 20, 10_000
NESTED_ROWS = 8000  # rows times the folds that are searched without, of which there is at least one


def search(rows: Rows, asked: TrainOptions, progress: Progress) -> tuple[TrainOptions, Search]:
    """Ordinary options, and how they came about."""
    whole = sample_of(rows, asked)
    options = asked.model_copy(update={"auto_terms": False})
    choices, optimisms = list[Choice](), list[float]()
    for candidate in Proposer(whole, asked).safeguards():
        options = candidate.added_to(options)
        choices.append(Choice(kind=candidate.kind, name=candidate.name, gain=None))
    size = len(whole.outcomes)
    samples = whole.by_class() if whole.pairs and size >= FEWEST_ROWS else []
    for done, sample in enumerate(samples):
        if np.ptp(sample.outcomes):
            report = _part(progress.stage(0, SHARE), done, len(samples))
            options, more, optimism = _nested(Proposer(sample, asked), options, report)
            choices, optimisms = choices + more, [*optimisms, optimism]
    return options, Search(rows=size, choices=choices, optimism=mean(optimisms or [1]))


def _nested(
    proposer: Proposer, start: TrainOptions, report: Report
) -> tuple[TrainOptions, list[Choice], float]:
    sample, size = proposer.sample, len(proposer.sample.outcomes)
    pairs, outer = sample.pairs, sample.pairs[::-1][: max(NESTED_ROWS // size, 1)]
    # On many independent rows luck is slight, and it is enough that the search leaves some alone.
    if sample.independent and size >= MANY_ROWS and len(pairs) > 2:
        pairs, outer = _within(pairs, *pairs[-1]), []

    def run(folds: Pairs, done: int) -> Greedy:
        judge = Judge(sample, folds)
        return Greedy(
            judge, proposer, judge.fresh(start), _part(report, done, 1 + len(outer))
        ).run()

    found = run(pairs, 0)
    nested = {
        test: run(inner, done).best
        for done, (training, test) in enumerate(outer if found.choices else [], 1)
        if (inner := _within(pairs, training, test))
    }
    judge, best = found.judge, found.best
    seen = _loss(judge, best, nested)
    unseen = sum(_unseen_loss(judge, attempt, cell) for cell, attempt in nested.items())
    if len(nested) > 2 and not unseen < _loss(judge, judge.fresh(start), nested):
        return start, [], 1  # on these rows, searching does no good
    optimism = best.scale.error(unseen / seen) if seen and np.isfinite(unseen) else 1
    return best.options, found.choices, max(optimism, 1)


def _part(report: Report, done: int, parts: int) -> Report:
    return lambda share: report((done + share) / parts)


def _within(pairs: Pairs, training: list[int], test: int) -> Pairs:
    """The folds that one fold's training cells can form among themselves."""
    inner = [([cell for cell in own if cell != test], t) for own, t in pairs if t in training]
    return [pair for pair in inner if pair[0]]


def _loss(judge: Judge, attempt: Attempt, cells: Collection[int]) -> float:
    """Of the folds that hold out these cells."""
    sample, tests = judge.sample, [test for _, test in judge.pairs]
    cell_of_loss = np.repeat(tests, [len(sample.outcomes[sample.spans[test]]) for test in tests])
    return float(attempt.losses[np.isin(cell_of_loss, list(cells))].sum())


def _unseen_loss(judge: Judge, attempt: Attempt, cell: int) -> float:
    """Of an attempt that another judge made without this cell."""
    span = judge.sample.spans[cell]
    losses = attempt.scale.losses(judge.sample.outcomes[span], attempt.linear[span])
    return float(judge.weights[span] @ losses)
