"""The refusals that more than one format gives."""

import csv
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from python_calamine import CalamineError

from gradserve import limits
from gradserve.errors import Invalid, TooLarge

_DAMAGE = (
    pl.exceptions.PolarsError,
    CalamineError,
    csv.Error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    UnicodeError,
)


@contextmanager
def refusing_damage(*also: type[Exception]) -> Iterator[None]:
    """Turns a parser's complaint about its input into a refusal."""
    try:
        yield
    except BaseException as error:
        # Each Rust extension has a panic class of its own, and none is an Exception.
        if not isinstance(error, _DAMAGE + also) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0][:160]
        raise Invalid(
            "damaged_file",
            f"The file is damaged or cut short ({cause}). Save it again and resend it.",
        ) from error


def check_expanded_size(size: int, most: int) -> None:
    if size > most:
        raise too_large(most)


def too_large(most: int) -> TooLarge:
    return TooLarge(
        "file_too_large", f"The file expands to more than {most:,} bytes. Send fewer rows."
    )


def check_width(width: int) -> None:
    if width > limits.COLUMNS:
        raise TooLarge(
            "too_many_columns",
            f"The table has {width:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Send only the columns that the model needs.",
        )


def is_too_sparse(cells: int, filled: int) -> bool:
    return cells > max(limits.SPARSE_CELLS, limits.SPARSENESS * filled)


def check_density(cells: int, filled: int) -> None:
    if is_too_sparse(cells, filled):
        raise TooLarge(
            "too_sparse",
            f"The records share so few keys that {filled:,} values make {cells:,} cells. "
            f"Past {limits.SPARSE_CELLS:,} cells, one in {limits.SPARSENESS} must be given. "
            "Give each record the same keys.",
        )


def long_cell(place: str) -> TooLarge:
    return TooLarge(
        "cell_too_long",
        f"{place} holds a cell of more than {limits.CELL_CHARACTERS:,} characters. "
        "Shorten it, or look for a quote that is never closed.",
    )


def no_rows() -> Invalid:
    return Invalid("no_rows", "The table has no data rows. Send a header and at least one row.")
