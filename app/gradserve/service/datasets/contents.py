"""What a dataset holds: the stored account of its pieces and columns."""

from base64 import b64decode
from itertools import accumulate
from typing import Any, Literal

from gradserve.schemas.base import Note, Schema, gathered
from gradserve.store.pieces import Piece, stored_names
from gradserve.store.storage import Storage
from gradserve.tables import NO_CONVENTIONS, Conventions, Profile


class Contents(Schema):
    format: Literal[1] = 1
    piece_rows: dict[str, int]  # by key, in order
    profiles: list[Profile]
    conventions: Conventions = NO_CONVENTIONS
    inline: dict[str, str] = {}  # by key, in base64, small pieces that are here and not in storage

    @property
    def rows(self) -> int:
        return sum(self.piece_rows.values())

    def pieces(
        self, storage: Storage, columns: list[str] | None = None, first_row: int = 0
    ) -> list[Piece]:
        every = [profile.name for profile in self.profiles]
        names, ranks = every if columns is None else columns, stored_names(every)
        stored = [ranks[name] for name in names]
        starts = accumulate(self.piece_rows.values(), initial=0)
        narrowed = len(names) < 0.9 * len(every)
        inline = {key: b64decode(content) for key, content in self.inline.items()}
        return [
            Piece(
                storage,
                key,
                start,
                rows,
                names,
                stored,
                skipped=max(first_row - start, 0),
                content=inline.get(key),
                is_narrowed=narrowed,
            )
            for (key, rows), start in zip(self.piece_rows.items(), starts, strict=False)
            if start + rows > first_row or not first_row
        ]

    def record(self, notes: list[Note]) -> dict[str, Any]:
        """The values for a dataset's row."""
        result = {
            "rows": self.rows,
            "columns": [profile.describe().model_dump() for profile in self.profiles],
            "notes": [note.model_dump() for note in gathered(notes)],
        }
        return {"contents": self.model_dump(), "result": result}


def folder_of(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def owner_of(key: str) -> str:
    """The id of the dataset in whose folder a piece is."""
    return key.split("/")[1]
