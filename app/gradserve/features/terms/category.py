"""A category, which enters a model as an indicator for each level."""

from functools import cached_property
from typing import Any, ClassVar
from unicodedata import normalize

import numpy as np
import polars as pl

from gradserve.features.terms.dialects import Inner, SqlColumn
from gradserve.regression.design import Floats, Indices
from gradserve.schemas.base import Schema
from gradserve.schemas.datasets import ColumnType
from gradserve.schemas.export import CategoryVariable, Factor, LevelFactor, PooledVariable, Variable
from gradserve.schemas.training import DatePart, Part
from gradserve.tables import TRUTHS

BLANK_LEVEL, FILLED_LEVEL = "(blank)", "(filled)"
LISTED = 5000  # levels; a form can offer no more


class Category(Schema):
    """A column's labels, or one part of its cells. The level None stands for blanks."""

    coded: ClassVar[bool] = True
    sparse: ClassVar[bool] = True

    column: str
    part: Part | None = None
    levels: list[str | None]
    shares: list[float]  # of the training rows, which define the average level
    pooled: bool = False  # then the average level is the one with no effect
    averages_unseen: bool = False  # release 0.1.0 refused a month that it had not seen

    @property
    def name(self) -> str:
        return f"{self.part}({self.column})" if self.part else self.column

    @property
    def shrunk(self) -> bool:
        return self.pooled

    @property
    def takes_any(self) -> bool:
        """Whether it refuses no level."""
        return self.pooled or self.averages_unseen

    @cached_property
    def labels(self) -> pl.Enum:
        """The levels but that of blanks, which is the last."""
        return pl.Enum([level for level in self.levels if level is not None])

    @cached_property
    def codes(self) -> dict[str | None, int]:
        return {level: code for code, level in enumerate(self.levels)}

    def basis(self, power: int) -> list[str]:
        name = self.column if self.part == "blank" else self.name
        return [f"{name}={BLANK_LEVEL if level is None else level}" for level in self.levels]

    def roughness(self) -> list[Floats]:
        return []

    def values(self, codes: Indices, power: int) -> tuple[Indices, Floats]:
        """A row is wholly in one level or, with a negative code, in all by their shares."""
        codes = codes[:, None]
        if not np.count_nonzero(codes < 0):
            return codes, np.ones(codes.shape)
        if self.pooled:
            return codes.clip(min=0), (codes >= 0).astype(float)
        every = np.arange(len(self.levels))
        return every[None], np.where(codes < 0, self.shares, codes == every)

    def factors(self, place: int, power: int) -> list[Factor]:
        return [LevelFactor(variable=place, level=level) for level in self.levels]

    def exported(self) -> Variable:
        return (PooledVariable if self.pooled else CategoryVariable)(**self.model_dump())

    def sql(self, cell: SqlColumn, power: int, table: Floats, inner: Inner) -> str:
        def entry(part: Floats) -> str:
            # An inner category's unseen level is refused by that category's own summand.
            return inner(part) if part.any() else "0"

        entries = dict(zip(self.levels, map(entry, table), strict=True))
        blank = entries.pop(None, None)
        spell = cell.dialect.text if cell.kind == "category" or self.part == "blank" else str
        cases = "".join(f"\n    WHEN {spell(str(level))} THEN {e}" for level, e in entries.items())
        average = "0" if self.pooled else entry(np.tensordot(self.shares, table, 1))
        if self.takes_any:  # but a cell that cannot be read stays NULL
            unread = "" if cell.kind == "category" else f" + 0 * ({cell.value()})"
            cases += f"\n    ELSE {average}{unread}"
        return cell.unless_blank(f"CASE {self._sql_level(cell)}{cases} END", average, blank)

    def _sql_level(self, cell: SqlColumn) -> str:
        if self.part == "blank":
            return cell.dialect.text(FILLED_LEVEL)
        level = self._sql_respelled(cell, self.part)
        truths = {word: word for word in TRUTHS if word in self.codes}
        if not truths:
            return level
        if set(self.levels) <= {*TRUTHS, None}:
            truths |= cell.dialect.truths
        cases = " ".join(f"WHEN '{spelt}' THEN '{word}'" for spelt, word in truths.items())
        return f"CASE LOWER({level}) {cases} ELSE {level} END"

    def _sql_respelled(self, cell: SqlColumn, part: DatePart | None) -> str:
        label, spell = cell.value(part), cell.dialect.text
        seen, caseless = cell.style.speller.aliases(self.codes.keys() - set(TRUTHS))
        # A file's labels are composed as they are read, and SQLite has no function for that.
        composed = {level: level for level in self.levels if level} | seen
        seen |= {apart: b for a, b in composed.items() if (apart := normalize("NFD", a)) != a}
        # LOWER may know only ASCII, so a level with other letters is listed in each usual case.
        caseless |= {
            case(key): level
            for key, level in caseless.items()
            for case in (str.upper, str.title, str.capitalize)
            if not key.isascii()
        }
        level = label
        for switch, key, aliases in (
            (f"LOWER(RTRIM({label}, '.'))", "LOWER({})", caseless),
            (label, "{}", seen),
        ):
            if cases := [
                f"WHEN {key.format(spell(a))} THEN {spell(b)}" for a, b in aliases.items()
            ]:
                level = f"CASE {switch} {' '.join(cases)} ELSE {level} END"
        return level

    def described(self, kind: ColumnType) -> dict[str, Any]:
        commonest = self.levels[self.shares.index(max(self.shares))]
        levels = self.levels if len(self.levels) <= LISTED else None
        return {} if self.part else {"typical": commonest, "levels": levels}
