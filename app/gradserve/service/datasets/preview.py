"""A page of a dataset's rows, as they were understood."""

from datetime import time

from gradserve.errors import TooLarge
from gradserve.schemas.datasets import Preview
from gradserve.service.backend import Backend
from gradserve.service.datasets.stored import get_contents

PAGE_CELLS = 2_000_000  # each is an object in memory until the answer is sent


def read_rows(backend: Backend, dataset_id: str, offset: int, limit: int) -> Preview:
    contents = get_contents(backend, dataset_id)
    if min(limit, contents.rows - offset) > (most := PAGE_CELLS // len(contents.profiles)):
        raise TooLarge("too_large", f"The table is wide: ask for {most:,} rows at most, by limit.")
    rows = []
    for piece in contents.pieces(backend.storage):
        start, end = max(offset - piece.first_row, 0), offset + limit - piece.first_row
        if start < min(end, piece.rows):
            rows += piece.read()[start:end].to_dicts()
    # A column of dates with no time of day shows as dates. One with a problem is text.
    for name in (p.name for p in contents.profiles if p.type == "date" and not p.problem):
        if all(row[name] is None or row[name].time() == time.min for row in rows):
            for row in rows:
                row[name] = row[name] and row[name].date()
    return Preview(rows=rows)
