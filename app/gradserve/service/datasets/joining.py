"""Making one table of files that were each read and typed on their own."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

from gradserve import limits
from gradserve.errors import Invalid, quoted
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType
from gradserve.tables import (
    Conventions,
    Profile,
    Style,
    Table,
    is_scaled,
    merge_profiles,
    with_spellings,
)

Tables = Mapping[str, Table]  # by the file's key
Types = dict[str, ColumnType]  # by column

_CODE_NOTES = ("leading_zeros", "numbers_as_codes")


def disputed_types(tables: Tables) -> Types:
    """Where files differ on a column's type, the one that most of its cells have."""
    notes = (note for table in tables.values() for note in table.notes)
    codes = {name for note in notes if note.code in _CODE_NOTES for name in note.columns}
    types: Types = {}
    for name, profiles in _columns(tables).items():
        cells = Counter[ColumnType]()
        for profile in profiles:
            cells[profile.type] += profile.rows - profile.missing
        if len(cells) > 1:
            types[name] = "category" if name in codes else max(cells, key=cells.__getitem__)
    return types


def agreed_conventions(tables: Tables, disputed: Types) -> Conventions:
    """One way to read all the files, which leaves nothing more to guess."""
    columns = {}
    for name, profiles in _columns(tables).items():
        styles = [table.conventions.columns.get(name) for table in tables.values()]
        kind = disputed.get(name, profiles[0].type)
        alike = [style for style in styles if style and style.type == kind]
        if alike or name in disputed:
            columns[name] = _agreed(kind, alike, [p for p in profiles if p.type == kind])
    return next(iter(tables.values())).conventions.with_columns(columns)


def read_otherwise(tables: Tables, agreed: Conventions) -> list[str]:
    """The files that the agreed conventions would read differently."""
    return [
        key
        for key, table in tables.items()
        if any(
            _differs(p, table.conventions.columns.get(p.name), agreed.columns[p.name])
            for p in table.profiles
            if p.name in agreed.columns
        )
    ]


def kept_conventions(tables: Tables, agreed: Conventions, spoiled: Types) -> Conventions:
    """Later rows are open to guesses again, but in the columns that the user named in `types`."""
    given = {
        n for table in tables.values() for n, s in table.conventions.columns.items() if s.literal
    }
    columns = {
        n: replace(s, literal=n in given) for n, s in agreed.columns.items() if n not in spoiled
    }
    return agreed.with_columns(columns)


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


def _agreed(kind: ColumnType, styles: list[Style], profiles: list[Profile]) -> Style:
    conventions = {style.convention for style in styles} - {None}
    # What lies among the values of another file is no sentinel.
    sentinels = {
        value
        for style in styles
        for value in style.sentinels
        if style.literal or not any((p.low or 0) < value < (p.high or 0) for p in profiles)
    }
    # Files of plain numbers are held to the size of those that have a unit or a sign.
    marked = [style for style in styles if style.unit or style.notation]
    first = marked[0] if marked else Style(kind)
    measured = marked if is_scaled(first) else styles
    ends = [end for style in measured for end in style.span or () if end not in sentinels]
    agreed = Style(
        kind,
        convention=conventions.pop() if len(conventions) == 1 else None,
        unit=first.unit,
        notation=first.notation,
        dash_is_zero=any(style.dash_is_zero for style in styles) or None,
        epoch=next((style.epoch for style in styles if style.epoch), None),
        sentinels=tuple(sorted(sentinels)),
        span=(min(ends), max(ends)) if ends else None,
        suspects=tuple({value for style in styles for value in style.suspects} - sentinels),
        literal=True,
    )
    levels = Counter[str]()
    for profile in profiles:
        levels.update(profile.levels or {})
    if not levels or len(levels) > limits.TERMS or any(style.literal for style in styles):
        return agreed
    return with_spellings(agreed, levels)


def _differs(profile: Profile, own: Style | None, agreed: Style) -> bool:
    if own is None or own.type != agreed.type:
        return profile.type != agreed.type or bool(profile.problem)
    low, high = profile.low or 0, profile.high or 0
    may_be_plain = not (own.unit or own.notation or is_scaled(agreed))
    return (
        not (may_be_plain or (own.unit, own.notation) == (agreed.unit, agreed.notation))
        or not set(own.sentinels) <= set(agreed.sentinels)
        or any(low <= value <= high for value in set(agreed.sentinels) - set(own.sentinels))
        or any(agreed.speller(level) != level for level in profile.levels or ())
    )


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
