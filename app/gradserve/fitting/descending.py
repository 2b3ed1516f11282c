"""Running descent on a summary, with a record of it."""

from gradserve.fitting.progress import Progress
from gradserve.fitting.spec import Spec
from gradserve.fitting.summarising import Summarised
from gradserve.regression.descent import Solution, descend, judge
from gradserve.regression.history import Recorder, Trajectory
from gradserve.regression.objective import Objective
from gradserve.regression.plan import Plan, plan_descent


def descend_on(
    table: Summarised, objective: Objective, spec: Spec, progress: Progress
) -> tuple[Plan, Solution, Trajectory]:
    plan, terms = plan_descent(objective, spec.options), table.reader.encoding.terms
    recorder = Recorder(plan.coordinates, [terms[term] for term in objective.terms])
    start, report = spec.start(objective, terms), progress.stage(0.7, 0.9)
    for step in descend(plan, plan.coordinates.position(*start)):
        recorder.add(step)
        progress.history = recorder.trajectory
        report(step.iteration / plan.max_iterations)
    progress.history = None
    return plan, judge(plan, step), recorder.trajectory()
