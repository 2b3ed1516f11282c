"""Which columns and rows a model learns from, as far as the dataset's profiles can tell."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from gradserve.errors import Invalid, quoted, repeats
from gradserve.features.origins import check_agreement, origin_of, spelt_out
from gradserve.schemas.base import Note
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.training import ByGroup, TermOptions, numbered_columns
from gradserve.tables import Profile, name_words

_THINGS = "account|case|customer|invoice|item|order|phone|product|record|row|sample|serial|user"
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid)|id .*|({_THINGS})(id| number| num| no| nr)|row ?names?|index level \d"
)


@dataclass(frozen=True)
class Selection:
    options: TermOptions
    types: dict[str, ColumnType]  # the features, and how each is stored
    named: set[str]  # the columns that the user asked for, which no rule may leave out
    required: list[str]  # a row with a blank in one of these is dropped
    drops_rows: bool
    matrices: list[list[str]]
    notes: list[Note]

    @property
    def reserved(self) -> list[str]:
        return self.options.reserved

    @property
    def columns(self) -> list[str]:
        return [*self.reserved, *self.types]

    @property
    def deciding(self) -> list[str]:
        """The columns that `usable` reads."""
        return [*self.reserved, *self.required]

    def usable(self, piece: pl.DataFrame) -> pl.Series:
        """Which rows to learn from."""
        usable = pl.repeat(True, piece.height, eager=True)
        for name in self.required:
            usable &= piece.get_column(name).alias("cell").is_not_null()
        if self.options.weights is not None:
            usable &= piece.get_column(self.options.weights).alias("cell") != 0
        return usable


def select(profiles: list[Profile], options: TermOptions) -> Selection:
    columns = {profile.name: profile for profile in profiles}
    options = spelt_out(options, {p.name for p in profiles if p.type == "number"}, columns)
    shaped = [*options.categorical, *options.date_parts, *options.polynomial]
    shaped += [*options.splines, *options.blank_marks, *options.no_trend]
    shaped += [name for name in options.log if name != options.target]
    parts = [name for names in (options.pooled, *options.interactions) for name in names]
    shaped += [origin_of(name, columns)[0] for name in parts]
    offsets = [name for name in (options.exposure, options.offset) if name is not None]
    named = {*shaped, *(options.features or []), *offsets}
    reserved = options.reserved
    _check_names(columns, options, named, reserved)

    candidates = options.features
    if candidates is None:
        candidates = [name for name in columns if name not in reserved]
    candidates = [name for name in candidates if name not in (*options.exclude, *offsets)]
    if absent := sorted(set(shaped) - set(candidates)):
        detail = f"An option names {quoted(*absent)}, not among the features."
        raise Invalid("not_a_feature", detail)
    candidates += offsets
    notes, types = [], {}
    for name in candidates:
        if name not in named and (
            note := _why_not(columns[name], name == profiles[0].name, options)
        ):
            notes.append(note)
        else:
            types[name] = _type_of(columns[name], options)
    _check_roles(columns, options, types, reserved)
    check_agreement(options)

    with_blanks = [name for name in types if columns[name].missing]
    required = [name for name in (*reserved, *offsets) if columns[name].missing]
    if options.missing == "drop":
        required += with_blanks
    zero_weights = options.weights is not None and (columns[options.weights].low or 0) <= 0
    drops_rows = bool(required) or zero_weights
    unnamed = numbered_columns(len(columns) - 1)
    matrices = [unnamed] if list(columns) == [*unnamed, "y"] else []
    if matrices:  # `X` must mean the same columns in a prediction
        types = {name: types[name] for name in columns if name in types}
    return Selection(options, types, named, required, drops_rows, matrices, notes)


def is_identifier(name: str) -> bool:
    return _ID_NAME.fullmatch(name_words(name)) is not None


def left_out(code: str, name: str, reason: str) -> Note:
    message = f"{quoted(name)} is left out: {reason}. Name it in features to keep it."
    return Note(code=code, message=message, columns=[name])


def _why_not(column: Profile, first: bool, options: TermOptions) -> Note | None:
    """Why a careful analyst would not use a column, if there is a reason."""
    name, filled = column.name, column.rows - column.missing
    low, high = column.low or 0, column.high or 0
    whole = column.type == "number" and low % 1 == high % 1 == 0
    counts_rows = whole and low in (0, 1) and high - low + 1 == column.rows
    if not filled:
        message = f"{quoted(name)} is left out: it is empty."
        return Note(code="empty", message=message, columns=[name])
    unnamed_index = column.unnamed and (column.is_sequence or (first and whole))
    if unnamed_index or (name_words(name) in ("index", "row") and counts_rows):
        return left_out("row_index", name, "it only numbers the rows")
    if isinstance(options.validation, ByGroup) and name == options.validation.group:
        return left_out("group_column", name, "the model is validated for groups that are new")
    if is_identifier(name):
        return left_out("id_column", name, "its name says that it is an ID")
    # In a small table most levels of an honest category occur once, so there it takes nearly all.
    if column.type == "category" and column.distinct > max(filled / 2, min(0.9 * filled, 10), 2):
        reason = f"it has {column.distinct:,} different values in {filled:,} rows"
        return left_out("nearly_unique", name, reason)
    return None


def _type_of(column: Profile, options: TermOptions) -> ColumnType:
    if column.problem is None:
        return column.type
    if column.name in options.categorical:  # such a column is stored as its text
        return "category"
    raise Invalid("unreadable_column", f"{column.problem} Or leave the column out with exclude.")


def _check_names(
    columns: Mapping[str, Profile], options: TermOptions, named: set[str], reserved: list[str]
) -> None:
    held = [] if isinstance(options.validation, str) else options.validation.model_dump().values()
    for name in (*reserved, *sorted(named), *options.exclude, *held):
        if name not in columns:
            close = difflib.get_close_matches(name[:200], columns, n=1)
            hint = f"Did you mean {quoted(*close)}?" if close else f"It has {quoted(*columns)}."
            raise Invalid("unknown_column", f"The dataset has no column {quoted(name)}. {hint}")
    for names in (reserved, options.features or [], *options.interactions):
        if repeated := repeats(names):
            raise Invalid("repeated_column", f"The options name {quoted(*repeated)} twice.")
    if both := named.intersection(reserved):
        detail = f"{quoted(*both)} is the target or the weights, so it cannot be a feature too."
        raise Invalid("not_a_feature", detail)


def _check_roles(
    columns: Mapping[str, Profile],
    options: TermOptions,
    types: Mapping[str, ColumnType],
    reserved: list[str],
) -> None:
    def need(names: Iterable[str], kinds: set[ColumnType], role: str) -> None:
        for name in names:
            kind = types.get(name, columns[name].type)
            if kind not in kinds or (name in options.categorical and "category" not in kinds):
                found = "category" if kind in kinds else kind
                levels = columns[name].levels
                examples = f" ({quoted(*levels, most=3)})" if levels else ""
                wanted = " or a ".join(sorted(kinds))
                detail = f"{role} must be a {wanted}, but {quoted(name)} is a {found}{examples}."
                raise Invalid("wrong_column_type", detail)

    for name in (*reserved, *types):
        if name in reserved and (problem := columns[name].problem):
            raise Invalid("unreadable_column", problem)
        if columns[name].missing == columns[name].rows:
            raise Invalid("empty_column", f"Every cell of {quoted(name)} is blank.")
    need([options.target], {"number", "category"}, "The target")
    need(filter(None, (options.exposure, options.offset)), {"number"}, "An exposure or offset")
    need(reserved[1:], {"number"}, "A column of weights")
    need(options.log, {"number"}, "A column in log")
    need(options.polynomial, {"number", "date"}, "A column in polynomial")
    need(options.splines, {"number", "date"}, "A column in splines")
    need(options.blank_marks, {"number", "date"}, "A column in blank_marks")
    need(columns.keys() & options.pooled, {"number", "category"}, "A column in pooled")
    need(options.no_trend, {"date"}, "A column in no_trend")
    need(options.date_parts, {"date"}, "A column in date_parts")
    need(options.categorical, {"number", "category"}, "A column in categorical")
    if options.weights is not None and not (
        columns[options.weights].high or columns[options.weights].low
    ):
        raise Invalid("no_rows", f"Every weight in {quoted(options.weights)} is 0.")
