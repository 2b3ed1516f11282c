"""Running descent on a summary, with a record of it."""

from functools import partial
from itertools import accumulate
from operator import add

import numpy as np

from gradserve.features.encoding import Encoding
from gradserve.features.terms import Quantity
from gradserve.fitting.passes.summarising import Summarised
from gradserve.fitting.progress import Progress, Report
from gradserve.fitting.spec import Spec
from gradserve.regression.descent.gradient import Products, residual_means
from gradserve.regression.descent.history import Recorder, Trajectory
from gradserve.regression.descent.loop import Solution, descend, judge
from gradserve.regression.descent.plan import Plan, plan_descent
from gradserve.regression.descent.refinement import has_lost_digits, refine
from gradserve.regression.design import Indices
from gradserve.regression.optima.objective import Objective
from gradserve.regression.sums.doubled import Doubled


def descend_on(
    table: Summarised, objective: Objective, spec: Spec, progress: Progress
) -> tuple[Plan, Solution, Trajectory]:
    plan, terms = plan_descent(objective, spec.options), table.reader.encoding.terms
    recorder = Recorder(plan.coordinates.coefficients, [terms[term] for term in objective.terms])
    start, report = spec.start(objective, terms), progress.stage(0.7, 0.9)
    for step in descend(plan, plan.coordinates.position(*start)):
        recorder.add(step)
        progress.history = recorder.trajectory
        report(step.iteration / plan.max_iterations)
    solution = judge(plan, step)
    plain = objective.is_smooth and not len(objective.ridge)
    if plain and solution.converged and has_lost_digits(table.summary, objective, solution):
        measure = partial(_measure, table, objective.terms, progress.stage(0.9, 0.9))
        limit = spec.options.max_iterations
        solution = refine(plan, table.summary, measure, step.position, solution, recorder, limit)
    progress.history = None
    return plan, solution, recorder.trajectory()


def _measure(table: Summarised, terms: Indices, report: Report, coefficients: Doubled) -> Doubled:
    encoding, places = table.reader.encoding, np.append(0, terms + 1)
    every = Doubled.of(np.zeros(len(encoding.terms) + 1))
    every.high[places], every.low[places] = coefficients.high, coefficients.low
    work = partial(residual_means, _products(encoding), every, table.summary.weight)
    means: Doubled = table.reduce(lambda own: work(own.rows), add, report)
    return means[np.append(places, -1)]


def _products(encoding: Encoding) -> Products:
    """The powers and products of quantities that are terms themselves. Other terms are exact."""
    made_of = {
        term: block.variables * block.power
        for block, term in zip(
            encoding.blocks, accumulate(encoding.widths, initial=0), strict=False
        )
        if all(type(factor) is Quantity for factor in encoding.factors(block))
    }
    alone = {variables[0]: term for term, variables in made_of.items() if len(variables) == 1}
    return {
        term: [alone[variable] for variable in variables]
        for term, variables in made_of.items()
        if len(variables) > 1 and alone.keys() >= set(variables)
    }
