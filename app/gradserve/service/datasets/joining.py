"""Making one table of files that were each read and typed on their own."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

from gradserve.errors import Invalid, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType
from gradserve.tables import Profile, Table, merge_profiles

Tables = Mapping[str, Table]  # by the file's key
Types = dict[str, ColumnType]  # by column

_PARTITION = re.compile(r"([^/=]+)=[^/]*/")


def disputed_types(tables: Tables) -> Types:
    """Where files differ on a column's type, the one that most of its cells have."""
    notes = (note for table in tables.values() for note in table.notes)
    codes = {name for note in notes if note.code == "leading_zeros" for name in note.columns}
    types: Types = {}
    for name, profiles in _columns(tables).items():
        cells = Counter[ColumnType]()
        for profile in profiles:
            cells[profile.type] += profile.rows - profile.missing
        if len(cells) > 1:
            types[name] = "category" if name in codes else max(cells, key=cells.__getitem__)
    return types


def spoiled_types(tables: Tables) -> Types:
    """A column with a problem in one file is stored as text, so it must be in all."""
    return {p.name: "category" for table in tables.values() for p in table.profiles if p.problem}


def stored_otherwise(tables: Tables, types: Types) -> list[str]:
    """The files that must be read again to have these types."""
    return [
        key
        for key, table in tables.items()
        if any(types.get(p.name) not in (None, _stored(p).type) for p in table.profiles)
    ]


def joined_profiles(typed: Tables, stored: Tables) -> list[Profile]:
    """Each column over all files, as `stored`, with the first problem that `typed` shows."""
    joined, as_stored = [], _columns(stored)
    for name, profiles in _columns(typed).items():
        [whole] = reduce(merge_profiles, ([_stored(profile)] for profile in as_stored[name]))
        if spoiled := next((profile for profile in profiles if profile.problem), None):
            whole = Profile(name, spoiled.type, whole.rows, whole.missing, problem=spoiled.problem)
        joined.append(whole)
    return joined


def dispute_notes(tables: Tables, disputed: Types) -> Iterator[Note]:
    """A file in which the column is blank had no type to lose."""
    for name, profiles in _columns(tables).items():
        kind = disputed.get(name)
        if kind and any(p.type != kind and p.missing < p.rows for p in profiles):
            message = f"The files differ on the type of {quoted(name)}. Read it as a {kind}."
            yield Note(code="types_differ", message=f"{message} See `types`.", columns=[name])


def joining_notes(tables: Tables) -> Iterator[Note]:
    partitions = {name for key in tables for name in _PARTITION.findall(key)}
    if lost := sorted(partitions.difference(_columns(tables))):
        message = (
            f"Only the folders' names hold {quoted(*lost)}, and those are not read as columns."
        )
        yield Note(code="partitions_ignored", message=message, columns=lost)
    alike: dict[tuple[str, ...], dict[str, Note]] = {}
    for key, table in tables.items():
        for note in table.notes:
            alike.setdefault((note.code, *note.columns), {}).setdefault(key, note)
    for notes in alike.values():
        first = next(iter(notes.values()))
        yield first.model_copy(update={"message": f"{named(*notes, most=1)}: {first.message}"})


def named(*keys: str, most: int = 8) -> str:
    """Files for a message. A long key loses its start, since its end tells it from the others."""
    return quoted(*(key if len(key) <= 80 else f"…{key[-79:]}" for key in keys), most=most)


def _columns(tables: Tables) -> dict[str, list[Profile]]:
    """Each column's profile in every file."""
    first, table = next(iter(tables.items()))
    columns: dict[str, list[Profile]] = {profile.name: [] for profile in table.profiles}
    for key, table in tables.items():
        if differing := sorted(set(columns) ^ {profile.name for profile in table.profiles}):
            detail = f"{named(first)} and {named(key)} differ in columns: {quoted(*differing)}."
            raise Invalid("columns_differ", detail)
        for profile in table.profiles:
            problem = profile.problem and f"{named(key)}: {profile.problem}"
            columns[profile.name].append(replace(profile, problem=problem))
    return columns


def _stored(profile: Profile) -> Profile:
    return replace(profile, type="category", problem=None) if profile.problem else profile
