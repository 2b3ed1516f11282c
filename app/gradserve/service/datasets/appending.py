"""Adding rows to a dataset. The result is a new dataset, which shares the old one's pieces.

It borrows the folders that hold them, and a folder outlives its dataset while it is on loan.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl
import sqlalchemy as sa

from gradserve.errors import Invalid, NotFound, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ReadOptions
from gradserve.service.datasets.contents import Contents, owner_of
from gradserve.store import records
from gradserve.store.pieces import write_piece
from gradserve.store.storage import Storage
from gradserve.store.tables import datasets
from gradserve.tables import Conventions, Profile, Style, merge_profiles

SMALL_CELLS = 400_000  # half of a usual piece
DTYPES: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "category": pl.String(),
    "date": pl.Datetime("us"),
}


@dataclass(frozen=True)
class Earlier:
    """The dataset that rows are added to."""

    id: str
    contents: Contents

    def lend(self, connection: sa.Connection, borrower: str) -> None:
        """From here on, deleting this dataset does the borrower no harm."""
        if not records.find(connection, datasets, self.id, lock=True):
            raise NotFound("dataset_not_found", f"The dataset {self.id} has just been deleted.")
        records.lend(connection, {self.id, *map(owner_of, self.contents.piece_rows)}, borrower)

    @property
    def conventions(self) -> Conventions:
        """With a type for each column that has values. One that has a problem is stored as text."""
        own, profiles = self.contents.conventions, self.contents.profiles
        columns = own.styles({p.name: p.type for p in profiles if p.missing < p.rows})
        columns |= {p.name: Style("category", literal=True) for p in profiles if p.problem}
        return own.model_copy(update={"columns": columns})

    def followed_by(self, new: Contents, options: ReadOptions, storage: Storage) -> Contents:
        """These rows and then the new ones, whose pieces nobody else may be using yet."""
        old = self.contents
        theirs = _matched(old.profiles, new.profiles)
        for before, after in zip(old.profiles, theirs, strict=True):
            _check_type(before, after, options)
        old = _retyped(old, theirs, storage, next(iter(new.piece_rows)))
        whole = Contents(
            piece_rows=old.piece_rows | new.piece_rows,
            profiles=list(map(_joined, old.profiles, theirs)),
            conventions=new.conventions,
            inline=old.inline,
        )
        return _compacted(whole, storage) if len(new.piece_rows) == 1 else whole

    def notes(self, whole: Contents) -> list[Note]:
        before = self.contents.rows
        message = f"Added {whole.rows - before:,} rows to the {before:,} of the dataset {self.id}."
        problems = [
            Note(code="unreadable_column", message=column.problem, columns=[column.name])
            for column in self.contents.profiles
            if column.problem
        ]
        return [Note(code="rows_appended", message=message), *problems]


def _matched(old: list[Profile], new: list[Profile]) -> list[Profile]:
    """The new columns, in the order of the old."""
    by_name = {column.name: column for column in new}
    names = [column.name for column in old]
    faults = []
    if absent := [name for name in names if name not in by_name]:
        faults.append(f"lack {quoted(*absent)}, which the dataset has")
    if extra := sorted(by_name.keys() - set(names)):
        faults.append(f"have {quoted(*extra)}, which the dataset lacks")
    if faults:
        raise Invalid("columns_differ", f"The new rows {', and '.join(faults)}.")
    return [by_name[name] for name in names]


def _check_type(old: Profile, new: Profile, options: ReadOptions) -> None:
    stored = "category" if old.problem else old.type
    if new.problem:
        detail = new.problem
    elif old.missing == old.rows:
        return
    elif new.type != stored:
        detail = f"The new rows make it a {new.type}."
    elif old.name not in options.types and _turned_to_numbers(old, new):
        detail = (
            f"The new rows have only numbers, such as {quoted(*new.levels or (), most=3)}. "
            "If they are new levels, name it a category in `types`."
        )
    else:
        return
    raise Invalid("column_retyped", f"In the dataset, {quoted(old.name)} is a {stored}. {detail}")


def _turned_to_numbers(old: Profile, new: Profile) -> bool:
    """As when a source starts to send 1 and 0 for yes and no."""

    def are_numbers(levels: Iterable[str]) -> pl.Series:
        return pl.Series(list(levels), dtype=pl.String).cast(pl.Float64, strict=False).is_finite()

    if not old.levels or len(new.levels or ()) < 2:
        return False
    return not are_numbers(old.levels).any() and are_numbers(new.levels or ()).null_count() == 0


def _retyped(old: Contents, new: list[Profile], storage: Storage, new_key: str) -> Contents:
    """A column that was blank so far had no type to keep. Its pieces are written anew."""
    changes = {
        before.name: Profile(before.name, after.type, before.rows, before.missing)
        for before, after in zip(old.profiles, new, strict=True)
        if before.type != after.type and not before.problem
    }
    if not changes:
        return old
    piece_rows = {}
    for number, piece in enumerate(old.pieces(storage)):
        columns = [
            column.cast(DTYPES[changes[column.name].type]) if column.name in changes else column
            for column in piece.read()
        ]
        key = f"{new_key.rpartition('/')[0]}/earlier-{number}.parquet"
        write_piece(storage, key, pl.DataFrame(columns))
        piece_rows[key] = piece.rows
    return Contents(piece_rows=piece_rows, profiles=[changes.get(p.name, p) for p in old.profiles])


def _joined(old: Profile, new: Profile) -> Profile:
    if old.problem:
        return replace(old, rows=old.rows + new.rows, missing=old.missing + new.missing)
    if old.type == "category" and old.missing == old.rows:
        old = replace(old, levels={})
    return merge_profiles([old], [new])[0]


def _compacted(contents: Contents, storage: Storage) -> Contents:
    """The last piece takes in those before it that are not much larger.

    So n small appends leave about log n pieces, and copy each row about log n times.
    """
    *kept, last = contents.pieces(storage)
    merged, rows = [last], last.rows
    while (
        kept
        and kept[-1].rows <= 4 * rows
        and (rows + kept[-1].rows) * len(last.names) <= SMALL_CELLS
    ):
        merged.insert(0, kept.pop())
        rows += merged[0].rows
    if len(merged) > 1:
        write_piece(storage, last.key, pl.concat([piece.read() for piece in merged], rechunk=True))
    piece_rows = {piece.key: piece.rows for piece in kept} | {last.key: rows}
    inline = {key: content for key, content in contents.inline.items() if key in piece_rows}
    return contents.model_copy(update={"piece_rows": piece_rows, "inline": inline})
