"""What the XML of an xlsx workbook shows before a sheet is loaded, and the library does not."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree

import polars as pl

from gradserve import limits
from gradserve.tables.refusals import check_expanded_size

_CELL = r"<(?:\w+:)?c(?:\s(?:[^>]*[^/>])?)?>"  # that holds something
_PLACE = r"""\br\s*=\s*["']([A-Za-z]+[0-9]+)"""
_FORMULA = _CELL + r"\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v>[^<]*)?"
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_OVERLAP = 16_384  # longer than any formula


@dataclass
class Survey:
    """Of one sheet."""

    height: int = 0
    width: int = 0
    filled: int = 0
    unplaced: bool = False  # some cells do not say where they are
    # By column from 0, the rows from 1 of formulas that were never calculated.
    uncalculated: dict[int, list[int]] = field(default_factory=dict)


def survey(archive: zipfile.ZipFile, sheet: str) -> Survey:
    book = _part(archive, "workbook.xml")
    # XlsxWriter saves 0 for every formula, and asks for them to be calculated on opening.
    provisional = any(tag.get("fullCalcOnLoad") in ("1", "true") for tag in book.iter())
    found, formulas = Survey(), [_formulas(pl.Series([""]))]
    for xml in _chunks(archive, _path_of(archive, book, sheet)):
        tags = xml.str.extract_all(_CELL)[0]
        letters, rows = _places(tags)
        found.filled += len(tags)
        found.unplaced |= rows.has_nulls()
        found.height = max([found.height, *rows.drop_nulls().top_k(1)])
        found.width = max([found.width, *map(_column_number, letters.drop_nulls().unique())])
        if xml.str.contains(r"[<:]f[\s>/]")[0]:
            formulas.append(_formulas(xml))
    zeros = (pl.col("value") == "0").all().over("letters") & provisional
    lost = pl.concat(formulas).drop_nulls("row").filter((pl.col("value") == "") | zeros)
    columns = defaultdict(list)
    for name, row, _ in lost.unique().sort("row").iter_rows():
        columns[_column_number(name) - 1].append(row)
    found.uncalculated = dict(columns)
    return found


def longest_text(archive: zipfile.ZipFile) -> int:
    """About the bytes of the longest shared text, of which every cell may get a copy."""
    longest = 0
    for name in (name for name in archive.namelist() if "sharedstrings" in name.lower()):
        for xml in _chunks(archive, name):
            longest = max([longest, *xml.str.split("si>")[0].str.len_bytes().top_k(1)])
    return longest


def cell_name(column: int, row: int) -> str:
    """Such as C2, for the column 2."""
    rest, letter = divmod(column, 26)
    return (cell_name(rest - 1, 0)[:-1] if rest else "") + f"{_LETTERS[letter]}{row}"


def _formulas(xml: pl.Series) -> pl.DataFrame:
    """With their saved values. A formula whose result is text may be empty by rights."""
    tags = xml.str.extract_all(_FORMULA + "<")[0]
    letters, rows = _places(tags)
    values = tags.str.extract(r"v>([^<]*)<$").fill_null("")
    values = values.set((values == "") & tags.str.contains(r"""^[^>]*\bt=["']str"""), "text")
    return pl.DataFrame({"letters": letters, "row": rows, "value": values})


def _places(tags: pl.Series) -> tuple[pl.Series, pl.Series]:
    places = tags.str.extract(_PLACE).str.to_uppercase()
    rows = places.str.strip_chars_start(_LETTERS).str.head(12).cast(pl.Int64)
    return places.str.strip_chars_end("0123456789").str.head(8), rows


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[pl.Series]:
    rest = b""
    with archive.open(name) as content:
        while chunk := content.read(4 * limits.MIB):
            yield pl.Series([(rest + chunk).decode("latin-1")])
            rest = chunk[-_OVERLAP:]


def _path_of(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    tag = next(tag for tag in book.iterfind(".//{*}sheet") if tag.get("name") == sheet)
    link = next(value for key, value in tag.attrib.items() if re.search(r"\bid$", key))
    links = _part(archive, "workbook.xml.rels")
    return _name_ending(
        archive, next(tag.attrib["Target"] for tag in links if tag.get("Id") == link)
    )


def _part(archive: zipfile.ZipFile, ending: str) -> ElementTree.Element:
    name = _name_ending(archive, ending)
    check_expanded_size(archive.getinfo(name).file_size, 32 * limits.MIB)
    return ElementTree.fromstring(archive.read(name))


def _name_ending(archive: zipfile.ZipFile, ending: str) -> str:
    ending = ending.lower().removeprefix("/")
    return next(n for n in archive.namelist() if n.lower().replace("\\", "/").endswith(ending))
