"""A training job: find its rows, fit, and say what is to be stored."""

from dataclasses import replace

from gradserve.fitting import Rows, Spec, fit
from gradserve.model.packing import model_parts, trajectory_parts
from gradserve.schemas.base import Note, gathered
from gradserve.schemas.models import Result
from gradserve.schemas.training import Start, TrainOptions
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import contents_of, find_dataset
from gradserve.service.jobs.job import Ending, Job
from gradserve.service.jobs.passes import stored_rows
from gradserve.service.training.promotion import Candidate
from gradserve.store.records import Record


class Trainer:
    def __init__(self) -> None:
        self._latest: dict[str, Rows] = {}  # by dataset; they remember their summary

    def __call__(self, backend: Backend, record: Record, job: Job) -> Ending:
        with backend.database.read() as connection:
            dataset = find_dataset(connection, record.dataset_id)
        rows = self._latest.get(dataset.id) or stored_rows(backend, contents_of(dataset))
        self._latest = {dataset.id: rows}
        options = TrainOptions.model_validate(record.options)
        done = fit(rows, Spec(options, record.warm_start and Start(**record.warm_start)), job)
        known = Result(**record.result)
        read = [Note(**note) for note in dataset.result["notes"]]
        notes = gathered([*known.notes, *read, *done.result.notes])
        more = {"notes": notes, "previous": known.previous}
        result = done.result.model_copy(update=more).model_dump()
        chosen = {"options": done.options.model_dump()} if done.options else {}
        ending = Ending(done.error, {"result": result, **chosen}, trajectory_parts(done.trajectory))
        if done.model is None:
            return ending
        ending = replace(ending, parts=ending.parts | model_parts(done.model))
        return Candidate(record, done, rows, ending).judged(backend) if record.name else ending
