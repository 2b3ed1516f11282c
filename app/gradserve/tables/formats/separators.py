"""Finding what parts the cells of a text file."""

import csv
import io
import re
from itertools import islice

from gradserve.tables.rows.headers import HEAD_ROWS
from gradserve.tables.rows.lines import is_value, usual_width

# On a tie the earlier wins: commas are common inside cells, and tabs are not.
_USUAL = "\t;|,"
_NUMBER_WITH_COMMAS = r"\W{0,2}[0-9][0-9.]*(?:,[0-9]+|(?:,[0-9]{3})+(?:\.[0-9]+)?)?\W{0,2}"


def declared_separator(head: str) -> str | None:
    """The separator in a first line such as `sep=;`, which Excel understands."""
    line = re.match(r'(?i)"?sep=([\t !#-/:-@|~^])"?[,;\t]*[\r\n]', head)
    return line[1] if line else None


def find_separator(head: str, earlier: str | None) -> str:
    """The separator that gives the most rows the same number of cells."""
    lines = [line.strip() for line in islice(io.StringIO(head, newline=""), HEAD_ROWS)]
    lines = [line for line in lines if line]
    present = [separator for separator in _USUAL if separator in head]
    if earlier and _regular_rows(head, earlier) > max(
        [0, *(_regular_rows(head, s) for s in present)]
    ):
        return earlier
    if " " in head and _has_quoted_names(lines):
        return " "
    if present == [","] and _is_one_column_of_numbers(lines):
        return "\t"
    if len(present) == 1:
        return present[0]
    if present:
        return max(present, key=lambda separator: _regular_rows(head, separator))
    return " " if _is_spaced(lines) else ","


def _regular_rows(head: str, separator: str) -> int:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        rows = list(islice(reader, HEAD_ROWS))
    except csv.Error:  # under the wrong separator, a whole line is one cell and may be too long
        return -1
    width = usual_width(rows)
    return sum(len(row) == width for row in rows) if width > 1 else -(separator != ",")


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """A name with no comma, above numbers such as 1,5."""
    numbers = all(re.fullmatch(_NUMBER_WITH_COMMAS, line) for line in lines[1:])
    return "," not in lines[0] and numbers and not any('"' in line for line in lines[1:])


def _has_quoted_names(lines: list[str]) -> bool:
    """As R's write.table saves them."""
    return re.fullmatch('"[^"]*"(?: "[^"]*")+', lines[0] if lines else "") is not None


def _is_spaced(lines: list[str]) -> bool:
    """Spaces are common inside cells, so they part only even rows that are mostly numbers."""
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines if not line.startswith("#")]
    widths = {len(row) for row in rows[1:]}
    # Above row names, the header is one cell short.
    if len(widths) != 1 or len(rows[0]) < 2 or widths.pop() - len(rows[0]) not in (0, 1):
        return False
    numbers = sum(is_value(cell) and ":" not in cell for cell in rows[-1])
    return numbers >= max(2, len(rows[-1]) / 2)
