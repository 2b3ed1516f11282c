"""What each command asks of the client, and prints of the answer."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

from gradserve.cli import output, reports
from gradserve.client import Client, JobFailed, Problem
from gradserve.errors import printable
from gradserve.schemas.base import Note, Schema
from gradserve.schemas.models import Model

Fields = Mapping[str, Any]


def train(url: str, file: str, fields: Fields, as_json: bool) -> None:
    with _connected(url) as (client, notes):
        _print_job(client, notes, lambda: client.train(_rows(file), **fields), as_json)


def retrain(url: str, reference: str, file: str | None, fields: Fields, as_json: bool) -> None:
    with _connected(url) as (client, notes):
        rows = None if file is None else _rows(file)
        _print_job(client, notes, lambda: client.retrain(reference, rows, **fields), as_json)


def predict(url: str, reference: str, file: str, fields: Fields) -> None:
    with _connected(url) as (client, _), _standard_output() as sink:
        client.score_file(reference, _rows(file), sink, **fields)


def evaluate(url: str, reference: str, file: str, fields: Fields, as_json: bool) -> None:
    with _connected(url) as (client, _):
        _print(client.evaluate(reference, _rows(file), **fields), reports.evaluation_lines, as_json)


def drift(url: str, reference: str, file: str, fields: Fields, as_json: bool) -> bool:
    """Returns whether there is any."""
    with _connected(url) as (client, _):
        found = client.drift(reference, _rows(file), **fields)
        _print(found, reports.drift_lines, as_json)
    return any(note.code == "drift" for note in found.notes)


def list_models(url: str, name: str | None, limit: int, as_json: bool) -> None:
    with _connected(url) as (client, _):
        found = [m.model_dump(mode="json") for m in islice(client.models.list(name), limit + 1)]
    if as_json:
        output.show_json(found[:limit])
    else:
        output.show(*output.model_table(found[:limit]))
    if found[limit:]:
        output.tell("There are more. --limit lists them.")


def show_model(url: str, reference: str, as_json: bool) -> None:
    with _connected(url) as (client, _):
        _print_model(client, model := client.models.get(reference), as_json)
    if model.error and not as_json:
        output.show(model.error.detail)


def export(url: str, reference: str, format: str, dialect: str) -> None:
    with _connected(url) as (client, _), _standard_output() as sink:
        sink.write(client.models.export_text(reference, format, dialect).encode())


@contextmanager
def _connected(url: str) -> Iterator[tuple[Client, list[Note]]]:
    """Whatever notes are left in the list are told at the end."""
    notes: list[Note] = []
    with Client(url, on_note=notes.append) as client:
        yield client, notes
    output.tell_notes(note.model_dump() for note in notes)


def _rows(file: str) -> str | IO[bytes]:
    return sys.stdin.buffer if file == "-" else file


def _print(answer: Schema, lines_of: Callable[[output.Json], list[str]], as_json: bool) -> None:
    document = answer.model_dump(mode="json")
    if as_json:
        output.show_json(document)
    else:
        output.show(*lines_of(document))


def _print_job(client: Client, notes: list[Note], run: Callable[[], Model], as_json: bool) -> None:
    """A failed job's model is printed too."""
    try:
        _print_model(client, run(), as_json)
    except JobFailed as failure:
        model = failure.job
        assert isinstance(model, Model)
        _print_model(client, model, as_json)
        why = f": {model.error.detail}" if model.error else "."
        raise Problem(failure.code, f"Training ended as {model.status}{why}") from failure
    notes.clear()


def _print_model(client: Client, model: Model, as_json: bool) -> None:
    document = model.model_dump(mode="json")
    if as_json:
        output.show_json(document)
        return
    lines = output.model_lines(document)
    if previous := document["previous"]:
        lines.append(f"The old model on the new rows: {reports.figures(previous)}")
    if model.status == "ready":
        lines += ["", *client.models.summary_text(model).splitlines()]
    output.show(*lines)
    output.tell_notes(n for n in document["notes"] if printable(n["message"]) not in lines)


@contextmanager
def _standard_output() -> Iterator[IO[bytes]]:
    """Byte for byte, unless it is a terminal."""
    if not sys.stdout.isatty():
        yield sys.stdout.buffer
        return
    with tempfile.TemporaryFile() as held:
        yield held
        held.seek(0)
        for line in held:
            output.show(line.decode().rstrip("\r\n"))
