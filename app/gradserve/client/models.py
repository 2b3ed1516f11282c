"""`client.models`: /models and /names."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gradserve.client.connection import Connection, path_of
from gradserve.client.notebook import html_of
from gradserve.client.rows import as_fields
from gradserve.client.session import Session
from gradserve.errors import Problem
from gradserve.schemas import models as schemas
from gradserve.schemas.export import Export
from gradserve.schemas.features import Feature, Features
from gradserve.schemas.models import History, ModelSummary, Name, Status


class Model(schemas.Model):
    """The API's model, which a notebook shows with its summary."""

    __slots__ = ("_connection",)  # a slot is not compared or pickled, and this one holds the key

    def attached(self, connection: Connection) -> "Model":
        object.__setattr__(self, "_connection", connection)
        return self

    def _repr_html_(self) -> str:
        summary = ""
        if self.status == "ready" and (own := getattr(self, "_connection", None)):
            with suppress(Problem), own.without_retries() as connection:
                summary = _summary_text(connection, self)
        return html_of(self, summary)


Reference = str | schemas.Model  # an id, `name@version`, or a name for its live version


def reference_of(model: Reference) -> str:
    return model if isinstance(model, str) else model.id


def model_path(model: Reference) -> str:
    return path_of("models", reference_of(model))


@dataclass(frozen=True)
class Models:
    _session: Session

    @property
    def _http(self) -> Connection:
        return self._session.connection

    def get(self, model: Reference) -> Model:
        return self._http.get(Model, model_path(model)).attached(self._http)

    def list(self, name: str | None = None, status: Status | None = None) -> Iterator[Model]:
        """Newest first, fetched a page at a time."""
        found = self._session.pages(Model, "/models", name=name, status=status)
        return (model.attached(self._http) for model in found)

    def summary(self, model: Reference, level: float = 0.95) -> ModelSummary:
        return self._http.get(ModelSummary, f"{model_path(model)}/summary", level=level)

    def summary_text(self, model: Reference, level: float = 0.95) -> str:
        return _summary_text(self._http, model, level)

    def features(self, model: Reference) -> dict[str, Feature]:
        """What a prediction needs, by name."""
        found = self._http.get(Features, f"{model_path(model)}/features")
        return {feature.name: feature for feature in found.features}

    def history(self, model: Reference, coefficients: bool = False) -> History:
        return self._http.get(History, f"{model_path(model)}/history", coefficients=coefficients)

    def events(self, model: Reference) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each event's name and data, as the job runs: `progress`, `cost`, and at last `end`."""
        with self._http.stream("GET", f"{model_path(model)}/events") as response:
            name, rest = "", b""
            for chunk in response.iter_bytes():  # `iter_lines` would also split at U+2028
                *lines, rest = (rest + chunk).split(b"\n")
                for field, _, value in (line.decode().partition(": ") for line in lines):
                    if field == "event":
                        name = value
                    elif field == "data" and name == "error":
                        raise Problem(**json.loads(value))
                    elif field == "data":
                        yield name, json.loads(value)

    def plot(self, model: Reference, kind: str, **options: Any) -> str:
        """SVG. `kind` is such as `cost`, `fit` or `residuals`."""
        path = f"{model_path(model)}{path_of('plots', kind)}.svg"
        return self._http.request("GET", path, params=as_fields(options)).text

    def export(self, model: Reference) -> Export:
        return self._http.get(Export, f"{model_path(model)}/export")

    def export_text(self, model: Reference, format: str = "json", dialect: str = "postgres") -> str:
        """`format` is `json` or `sql`."""
        query = {"format": format, "dialect": dialect}
        return self._http.request("GET", f"{model_path(model)}/export", params=query).text

    def cancel(self, model: Reference) -> Model:
        response = self._http.request("POST", f"{model_path(model)}/cancel")
        return self._http.parsed(Model, response).attached(self._http)

    def delete(self, model: Reference) -> None:
        self._http.request("DELETE", model_path(model))

    def live(self, name: str) -> Name:
        return self._http.get(Name, path_of("names", name))

    def pin(self, name: str, version: int | None) -> Name:
        """None follows the newest good version again."""
        response = self._http.request("PUT", path_of("names", name), json={"version": version})
        return self._http.parsed(Name, response)


def _summary_text(connection: Connection, model: Reference, level: float = 0.95) -> str:
    path, accept = f"{model_path(model)}/summary", {"Accept": "text/plain"}
    return connection.request("GET", path, params={"level": level}, headers=accept).text
