"""`client.datasets`: /datasets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gradserve.client.connection import path_of
from gradserve.client.rows import Payload, Rows, payload_of
from gradserve.client.session import Session
from gradserve.schemas import datasets as schemas
from gradserve.schemas.datasets import Dataset

Reference = str | Dataset


@dataclass(frozen=True)
class Datasets:
    """`options` are `name`, `idempotency_key` and the reading options."""

    _session: Session

    def upload(
        self, rows: Rows, y: Any = None, *, append_to: Reference | None = None, **options: Any
    ) -> Dataset:
        with payload_of(rows, y, new_table=True) as payload:
            return self._session.follow(self._create(payload, append_to, options))

    def import_path(
        self, path: str, *, append_to: Reference | None = None, wait: bool = True, **options: Any
    ) -> Dataset:
        """Have the server read a file or a folder under its GRADSERVE_IMPORT_URL."""
        dataset = self._create(Payload({"path": path}), append_to, options)
        return self._session.follow(dataset, owned=True) if wait else dataset

    def get(self, dataset: Reference) -> Dataset:
        return self._session.connection.get(Dataset, _path(dataset))

    def rows(self, dataset: Reference, offset: int = 0, limit: int = 100) -> list[dict[str, Any]]:
        """As they were understood."""
        path = f"{_path(dataset)}/rows"
        return self._session.connection.get(schemas.Preview, path, offset=offset, limit=limit).rows

    def list(self) -> Iterator[Dataset]:
        """Newest first, fetched a page at a time."""
        return self._session.pages(Dataset, "/datasets")

    def cancel(self, dataset: Reference) -> Dataset:
        connection = self._session.connection
        return connection.parsed(Dataset, connection.request("POST", f"{_path(dataset)}/cancel"))

    def delete(self, dataset: Reference) -> None:
        self._session.connection.request("DELETE", _path(dataset))

    def _create(
        self, payload: Payload, append_to: Reference | None, options: dict[str, Any]
    ) -> Dataset:
        given = {name: value for name, value in options.items() if value is not None}
        query = {"append_to": append_to and _id(append_to)}
        return self._session.post(Dataset, "/datasets", payload, given, query)


def _id(dataset: Reference) -> str:
    return dataset if isinstance(dataset, str) else dataset.id


def _path(dataset: Reference) -> str:
    return path_of("datasets", _id(dataset))
