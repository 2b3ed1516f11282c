"""The calls that a pipeline makes. Their options are the API's, and the server checks them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol, Self, TypeVar, overload

import httpx
from pydantic import TypeAdapter

from gradserve.client.connection import CONNECT_SECONDS, Connection
from gradserve.client.datasets import Datasets
from gradserve.client.models import Model, Models, Reference, model_path, reference_of
from gradserve.client.outcomes import warn
from gradserve.client.progress import on_terminal
from gradserve.client.rows import Options, Payload, Rows, is_table, payload_of, predictions_like
from gradserve.client.session import Session
from gradserve.errors import Unavailable
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import Dataset
from gradserve.schemas.drift import Drift
from gradserve.schemas.predictions import ARROW, Evaluation, Predictions, PredictOptions

if TYPE_CHECKING:
    import polars as pl

LOCAL = "http://127.0.0.1:8000"

File = str | os.PathLike[str] | IO[bytes]


class Shaped(Protocol):
    """A frame or an array."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Table = TypeVar("Table", bound=Shaped)


class Client:
    """A gradserve server, by default at GRADSERVE_URL and with GRADSERVE_API_KEY.

    A busy or restarting server is tried again for `retry_seconds`. `on_note` is given every note;
    by default, those that are warnings become Python's. `progress` is shown on a terminal.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_seconds: float = 60,
        on_note: Callable[[Note], object] = warn,
        progress: bool = True,
    ) -> None:
        url = url or os.environ.get("GRADSERVE_URL") or LOCAL
        if api_key is None:
            keys = (os.environ.get(f"GRADSERVE_{kind}_KEY", "") for kind in ("API", "PREDICT"))
            api_key = next(filter(str.strip, keys), "")
        self._http = Connection(url, api_key.strip(), retry_seconds)
        self._session = Session(self._http, on_note, progress and on_terminal())
        self.models, self.datasets = Models(self._session), Datasets(self._session)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def train(self, rows: Rows, target: Any, *, wait: bool = True, **options: Any) -> Model:
        """`target` names a column, or holds the outcomes for an array or a frame."""
        y = None if isinstance(target, str | int) else target
        with payload_of(rows, y, new_table=True) as payload:
            given = {name: value for name, value in options.items() if value is not None}
            given["target"] = str(target) if y is None else payload.target
            return self._trained("/train", payload, given, wait)

    def retrain(
        self,
        model: Reference,
        rows: Rows = None,
        y: Any = None,
        *,
        wait: bool = True,
        **options: Any,
    ) -> Model:
        """The next version, on the model's rows and these. An option of None is reset."""
        with payload_of(rows, y) as payload:
            return self._trained(f"{model_path(model)}/retrain", payload, options, wait)

    @overload
    def wait(self, job: Dataset, timeout: float | None = None) -> Dataset: ...
    @overload
    def wait(self, job: Reference, timeout: float | None = None) -> Model: ...
    def wait(self, job: Reference | Dataset, timeout: float | None = None) -> Model | Dataset:
        """For a job that was started with `wait=False`. A timeout leaves it running."""
        if isinstance(job, Dataset):
            return self._session.follow(job, timeout)
        return self._session.follow(self.models.get(job), timeout).attached(self._http)

    @overload
    def predict(self, model: Reference, rows: Table, **options: Any) -> Table: ...
    @overload
    def predict(self, model: Reference, rows: File, **options: Any) -> "pl.DataFrame": ...
    @overload
    def predict(
        self, model: Reference, rows: Mapping[str, Any], **options: Any
    ) -> dict[str, Any]: ...
    @overload
    def predict(
        self, model: Reference, rows: Sequence[Any], **options: Any
    ) -> list[dict[str, Any]]: ...
    def predict(self, model: Reference, rows: Rows, **options: Any) -> Any:
        """`prediction`, and whatever the options add, for each row and in the rows' own form."""
        with payload_of(rows) as payload:
            if payload.file:
                from gradserve.client.frames import read_arrow

                if is_table(rows):  # each row needs its answer, though it may look like a total
                    options = {"keep_totals": True} | options
                with self._scoring(model, payload, options, ARROW) as response:
                    return read_arrow(response.read(), like=rows)
            path = f"{model_path(model)}/predict"
            answer = self._session.post(Predictions, path, payload, *_for_scoring(options))
        self._session.tell(answer.notes)
        return predictions_like(rows, answer)

    def score_file(self, model: Reference, file: File, output: File, **options: Any) -> None:
        """Write a file's own cells and their predictions as CSV, a piece at a time."""
        with (
            payload_of(file) as payload,
            self._scoring(model, payload, options, "text/csv") as response,
        ):
            if isinstance(output, str | os.PathLike):
                with Path(output).open("wb") as sink:
                    sink.writelines(response.iter_bytes())
            else:
                output.writelines(response.iter_bytes())

    def evaluate(
        self,
        model: Reference,
        rows: Rows,
        y: Any = None,
        *,
        compare: Reference | None = None,
        level: float | None = None,
        **options: Any,
    ) -> Evaluation:
        """The errors on rows whose outcomes are known, and with `compare` another model's too."""
        reading, query = _for_scoring(options)
        query |= {"compare": compare and reference_of(compare), "level": level}
        with payload_of(rows, y) as payload:
            path = f"{model_path(model)}/evaluate"
            evaluation = self._session.post(Evaluation, path, payload, reading, query)
        self._session.tell(evaluation.notes)
        return evaluation

    def drift(self, model: Reference, rows: Rows, **options: Any) -> Drift:
        """How far rows lie from those of training. They need no outcomes."""
        with payload_of(rows) as payload:
            path = f"{model_path(model)}/drift"
            drift = self._session.post(Drift, path, payload, *_for_scoring(options))
        self._session.tell(drift.notes)
        return drift

    def ready(self) -> bool:
        """Whether the server can do its work now."""
        try:
            with self._http.without_retries() as connection:
                return connection.request("GET", "/ready", timeout=CONNECT_SECONDS).is_success
        except Unavailable:
            return False

    def request(self, method: str, path: str, **parts: Any) -> httpx.Response:
        """Any other call, such as /metrics or /v2. `parts` are httpx's: `json`, `params`…"""
        return self._http.request(method, path, **parts)

    def _trained(self, path: str, payload: Payload, options: Options, wait: bool) -> Model:
        model = self._session.post(Model, path, payload, options, {})
        return (self._session.follow(model, owned=True) if wait else model).attached(self._http)

    @contextmanager
    def _scoring(
        self, model: Reference, payload: Payload, options: Options, accept: str
    ) -> Iterator[httpx.Response]:
        path = f"{model_path(model)}/predict"
        with self._session.send(path, payload, *_for_scoring(options), Accept=accept) as response:
            yield response
        notes = response.headers.get("Gradserve-Notes", "[]")
        self._session.tell(TypeAdapter(list[Note]).validate_json(notes))


def _for_scoring(options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    """The others, and the prediction's options under their names on the wire."""
    aliases = {name: field.alias or name for name, field in PredictOptions.model_fields.items()}
    others = {n: v for n, v in options.items() if n not in aliases and v is not None}
    return others, {aliases[name]: value for name, value in options.items() if name in aliases}
