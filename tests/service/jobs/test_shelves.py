import polars as pl
import pytest

from gradserve.service.jobs import shelves
from gradserve.service.jobs.shelves import Shelves
from gradserve.store.pieces import Piece, write_piece
from gradserve.store.storage import Storage
from tests.harness.server import eventually

TABLE = pl.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0], "c": [5.0, 6.0]})


@pytest.fixture
def piece(tmp_path):
    write_piece(storage := Storage.at(str(tmp_path)), "key", TABLE)
    return lambda names: Piece(
        storage, "key", 0, 2, list(names), [str("abc".index(n)) for n in names]
    )


@pytest.fixture
def fetched(monkeypatch):
    columns, read = [], Piece.read
    monkeypatch.setattr(Piece, "read", lambda own: columns.extend(own.stored) or read(own))
    return columns


def test_a_column_is_fetched_once_while_there_is_room(piece, fetched):
    own = Shelves(room=32)
    for names in ("b", "ab", "cba", "cba"):
        assert own.read("fit", piece(names)).equals(TABLE[list(names)])
    assert fetched == ["1", "0", "2", "2"]


def test_the_room_of_an_idle_fit_comes_free(piece, fetched, monkeypatch):
    monkeypatch.setattr(shelves, "IDLE_SECONDS", 0.01)
    (own := Shelves(room=16)).read("old", piece("a"))
    eventually(lambda: not own._columns)
    monkeypatch.setattr(shelves, "IDLE_SECONDS", 30)
    own.read("new", piece("b"))
    own.read("new", piece("b"))
    assert fetched == ["0", "1"]
