"""Adding rows to a dataset. The result is a new dataset, which shares the old one's pieces.

It borrows the folders that hold them, and a folder outlives its dataset while it is on loan.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce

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
from gradserve.tables import BLANK_WORDS, Conventions, Profile, Style, merge_profiles, profile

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
        columns = own.styles({p.name: p.type for p in profiles if not self._is_blank(p)})
        columns |= {p.name: Style("category", literal=True) for p in profiles if p.problem}
        return own.model_copy(update={"columns": columns})

    def followed_by(self, new: Contents, options: ReadOptions, storage: Storage) -> Contents:
        """These rows and then the new ones, whose pieces nobody else may be using yet."""
        old = self.contents
        theirs = _matched(old.profiles, new.profiles)
        for before, after in zip(old.profiles, theirs, strict=True):
            _check_type(before, after, options, self._is_blank(before))
        old = _revised(old, theirs, new, storage)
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

    def _is_blank(self, column: Profile) -> bool:
        """Or holds nothing but words such as NA, which are blanks if numbers or dates follow."""
        style = self.contents.conventions.columns.get(column.name)
        if column.levels and style and not style.literal:
            return all(level.lower() in BLANK_WORDS for level in column.levels)
        return column.missing == column.rows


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


def _check_type(old: Profile, new: Profile, options: ReadOptions, was_blank: bool) -> None:
    stored = "category" if old.problem else old.type
    if new.problem:
        detail = new.problem
    elif was_blank:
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


def _revised(old: Contents, theirs: list[Profile], new: Contents, storage: Storage) -> Contents:
    """The new rows may give a blank column its type, or show that a lone -999 was a blank.
    Then the old pieces are written anew."""
    pairs = zip(old.profiles, theirs, strict=True)
    types = {a.name: DTYPES[b.type] for a, b in pairs if a.type != b.type and not a.problem}
    styles = new.conventions.columns
    blanks = {
        name: list(found)
        for name, style in old.conventions.columns.items()
        if (found := set(style.suspects).intersection(styles.get(name, style).sentinels))
    }
    if not types and not blanks:
        return old

    def revised(column: pl.Series) -> pl.Series:
        if column.name in types:
            return pl.Series(column.name, dtype=types[column.name]).clear(len(column))
        return column.replace(blanks[column.name], None) if column.name in blanks else column

    folder, piece_rows, parts = next(iter(new.piece_rows)).rpartition("/")[0], {}, []
    for number, piece in enumerate(old.pieces(storage)):
        table = pl.DataFrame(list(map(revised, piece.read())))
        key = f"{folder}/earlier-{number}.parquet"
        write_piece(storage, key, table)
        piece_rows[key] = piece.rows
        parts.append(profile(table))
    changed = {
        p.name: p for p in reduce(merge_profiles, parts) if p.name in types or p.name in blanks
    }
    return Contents(piece_rows=piece_rows, profiles=[changed.get(p.name, p) for p in old.profiles])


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
