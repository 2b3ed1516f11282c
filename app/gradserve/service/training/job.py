"""A training job: summarise the rows, descend, and describe the result."""

import time
from dataclasses import replace

import numpy as np
import orjson

from gradserve.errors import Invalid
from gradserve.features.encoding import Encoding
from gradserve.regression.descent import Outcome, descend, judge
from gradserve.regression.design import Floats
from gradserve.regression.history import Recorder
from gradserve.regression.metrics import finite, fit_metrics
from gradserve.regression.objective import Objective, objective_of
from gradserve.regression.plan import Plan, plan_descent, random_start
from gradserve.schemas.models import Result, Training
from gradserve.schemas.training import Start, TermOptions, TrainOptions
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import contents_of, find_dataset
from gradserve.service.jobs.job import Ending, Job
from gradserve.service.registry.parts import Geometry, pack
from gradserve.service.training import advice
from gradserve.service.training.assessment import cross_validated, hc3, penalise
from gradserve.service.training.submission import check_start
from gradserve.service.training.summaries import Summarised, summarise
from gradserve.store.records import Record

# A worker's latest summary, by what it depends on, so that trying other rates reads no rows.
Memory = dict[str, Summarised]


@np.errstate(over="ignore", invalid="ignore")  # a descent may be asked to diverge
def train(backend: Backend, record: Record, job: Job, memory: Memory) -> Ending:
    began = time.perf_counter()
    stored = dict(record.options)
    warm_start = stored.pop("start", None)
    options = TrainOptions.model_validate(stored)
    with backend.database.read() as connection:
        dataset = find_dataset(connection, record.dataset_id)
    if (key := _summary_key(dataset.id, options)) not in memory:
        memory.clear()
        memory[key] = summarise(backend, contents_of(dataset), options, job)
    rows = memory[key]
    encoding = rows.reader.encoding

    objective, causes = objective_of(rows.summary, options.fit_intercept, options.penalised)
    objective, penalty = penalise(objective, rows.folds, options, job)
    plan = plan_descent(objective, options)
    start = _start(objective, encoding, options, warm_start)
    outcome, parts = _descend(plan, start, [encoding.terms[t] for t in objective.terms], job)

    spare_rows = rows.summary.rows > len(objective.terms) + objective.intercept
    notes = [*dataset.result["notes"], *rows.notes]
    notes += advice.dependence_notes(encoding, causes, spare_rows)
    if plan.diverges:
        training = _training(plan, outcome, began)
        result = Result(notes=notes, features=list(encoding.types), training=training)
        return Ending(advice.diverged(plan), {"result": result.model_dump()}, parts)

    metrics = fit_metrics(rows.summary, objective, outcome)
    if options.cv_folds:
        metrics = cross_validated(metrics, rows.folds, objective, rows.summary.means[-1], penalty)
        notes += advice.score_notes(metrics, options.cv_folds, bool(len(objective.terms)))
    if not outcome.converged:
        notes.append(advice.not_converged(plan, outcome))
        notes += [] if metrics.cv_rmse is None else [advice.scored_at_optimum()]
    if encoding.target.log:
        notes.append(advice.logged_target(encoding))
    slopes = np.zeros(len(encoding.terms))
    slopes[objective.terms] = outcome.slopes
    robust_root = None
    if options.standard_errors == "hc3" and outcome.converged and not options.penalised:
        robust_root = hc3(backend, rows, objective, outcome.intercept, slopes, job)

    served, in_served = _served(encoding, objective, rows.reader.selection.named)
    coefficients: dict[str, float | None] = dict.fromkeys(encoding.terms)
    coefficients |= {encoding.terms[term]: slopes[term] + 0.0 for term in objective.terms}
    parts |= {
        "encoding": served.model_dump_json().encode(),
        "geometry": Geometry(in_served, rows.summary.weight, robust_root).pack(),
        "sample": _sample(rows, outcome.intercept, slopes),
    }
    result = Result(
        notes=notes,
        features=list(served.types),
        intercept=outcome.intercept,
        coefficients=coefficients,
        training=_training(plan, outcome, began),
        metrics=metrics,
        penalty=penalty,
    )
    return Ending(None, {"result": result.model_dump()}, parts)


def _summary_key(dataset_id: str, options: TrainOptions) -> str:
    terms = options.model_dump_json(include=set(TermOptions.model_fields))
    folds = options.cv_folds and (options.cv_folds, options.seed)
    return repr((dataset_id, terms, folds, options.penalised))


def _start(
    objective: Objective, encoding: Encoding, options: TrainOptions, warm_start: object
) -> tuple[float, Floats]:
    if options.init == "random":
        return random_start(objective, options.seed)
    start = Start.model_validate(warm_start or {})
    if isinstance(options.init, Start):
        check_start(start := options.init, encoding.terms)
    slopes = np.array([start.coefficients.get(encoding.terms[t]) or 0.0 for t in objective.terms])
    if not objective.mean_squared_error(start.intercept, slopes) < 1e280:
        raise Invalid("bad_start", "The coefficients in init are so large that the cost overflows.")
    return start.intercept, slopes


def _descend(
    plan: Plan, start: tuple[float, Floats], terms: list[str], job: Job
) -> tuple[Outcome, dict[str, bytes]]:
    recorder, report = Recorder(plan.coordinates), job.stage(0.7, 0.9)

    def parts() -> dict[str, bytes]:
        path = pack(rows=recorder.path(), terms=np.frombuffer(orjson.dumps(terms), np.uint8))
        return {"history": pack(rows=recorder.history()), "path": path}

    for step in descend(plan, plan.coordinates.position(*start)):
        recorder.add(step)
        job.parts_so_far = parts
        report(step.iteration / plan.max_iterations)
    job.parts_so_far = None
    return judge(plan, step), parts()


def _training(plan: Plan, outcome: Outcome, began: float) -> Training:
    return Training(
        iterations=outcome.iterations,
        stop_reason=outcome.stop_reason,
        converged=outcome.converged,
        distance_to_optimum=finite(outcome.distance),
        optimizer=plan.optimizer,
        scaling=plan.coordinates.scaling,
        learning_rate=plan.learning_rate,
        max_learning_rate=plan.max_learning_rate,
        seconds=time.perf_counter() - began,
    )


def _served(
    encoding: Encoding, objective: Objective, named: set[str]
) -> tuple[Encoding, Objective]:
    """Without the columns that no fitted term uses, so that a prediction does not ask for them."""
    used = named.union(*(encoding.term_columns[term] for term in objective.terms))
    if not (idle := encoding.types.keys() - used):
        return encoding, objective
    remains = np.array([idle.isdisjoint(columns) for columns in encoding.term_columns], dtype=bool)
    places = np.cumsum(remains) - 1
    return encoding.without(idle), replace(objective, terms=places[objective.terms])


def _sample(rows: Summarised, intercept: float, slopes: Floats) -> bytes:
    """Some rows' targets, fitted values and first dense term, for plots."""
    return pack(
        actual=np.concatenate([[], *(part.target for part in rows.sample)]),
        fitted=np.concatenate([[], *(part.design @ slopes + intercept for part in rows.sample)]),
        first=np.concatenate([[], *(part.design.dense[:, :1].ravel() for part in rows.sample)]),
    )
