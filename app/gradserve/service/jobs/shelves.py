"""Columns that a Dask worker has fetched, kept in its memory for the next pass of the same fit."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl
from distributed import get_worker

from gradserve.store.pieces import Piece

Result = TypeVar("Result")

SHARE = 0.25  # of the worker's memory limit. Dask starts to spill at 0.6
UNLIMITED = 4 * 1024**3  # stands in for a limit that is not set
IDLE_SECONDS = 30.0  # after which a fit is taken to be over

Column = tuple[str, str]  # a piece's key, and a stored name


class Shelves:
    """One worker's. When they are full, what is on them stays: every pass wants every piece."""

    def __init__(self, room: float) -> None:
        self._room, self._lock = room, threading.Lock()
        self._columns: dict[str, dict[Column, pl.Series]] = {}  # by fit
        self._wanted_until: dict[str, float] = {}

    def read(self, fit: str, piece: Piece) -> pl.DataFrame:
        with self._shelf(fit) as shelf:
            found = {
                name: shelf[piece.key, name] for name in piece.stored if (piece.key, name) in shelf
            }
        if absent := [name for name in piece.stored if name not in found]:
            narrowed = piece.is_narrowed or bool(found)
            fetched = replace(piece, names=absent, stored=absent, is_narrowed=narrowed).read()
            found |= fetched.to_dict()
            with self._shelf(fit) as shelf:
                for column in fetched:
                    key, size = (piece.key, column.name), column.estimated_size()
                    if key not in shelf and size <= self._room:
                        shelf[key] = column
                        self._room -= size
        pairs = zip(piece.names, piece.stored, strict=True)
        return pl.DataFrame([found[stored].alias(name) for name, stored in pairs])

    @contextmanager
    def _shelf(self, fit: str) -> Iterator[dict[Column, pl.Series]]:
        with self._lock:
            self._wanted_until[fit] = time.monotonic() + IDLE_SECONDS
            if fit not in self._columns:
                self._columns[fit] = {}
                threading.Thread(target=self._clear_when_idle, args=(fit,), daemon=True).start()
            yield self._columns[fit]

    def _clear_when_idle(self, fit: str) -> None:
        while True:
            with self._lock:
                if (left := self._wanted_until[fit] - time.monotonic()) <= 0:
                    del self._wanted_until[fit]
                    self._room += sum(c.estimated_size() for c in self._columns.pop(fit).values())
                    return
            time.sleep(left)


@dataclass(frozen=True)
class _Shelved:
    fit: str
    piece: Piece

    @property
    def first_row(self) -> int:
        return self.piece.first_row

    def read(self) -> pl.DataFrame:
        worker = get_worker()
        empty = Shelves(SHARE * (worker.memory_manager.memory_limit or UNLIMITED))
        shelves: Shelves = vars(worker).setdefault("gradserve_shelves", empty)
        return shelves.read(self.fit, self.piece)


def shelving(fit: str, work: Callable[[_Shelved], Result], piece: Piece) -> Result:
    return work(_Shelved(fit, piece))
