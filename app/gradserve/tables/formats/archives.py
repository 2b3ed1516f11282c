"""Zip archives: a workbook is one, and another may hold a table."""

import re
import zipfile
from typing import BinaryIO, cast

from gradserve.errors import Unsupported, quoted
from gradserve.tables.refusals import check_expanded_size

# What zipfile raises, besides its own errors, for a damaged or encrypted archive.
ZIP_DAMAGE = (OSError, ValueError, RuntimeError, OverflowError)

_HIDDEN = r"(?:^|/)(?:\.|__MACOSX/)"
_TABLE = r"(?i)\.(?:[ct]sv|data?|jsonl?|ndjson|parquet|arrow|feather|xlsx?|ods)$"
_PROSE = r"(?i)(?:^|/)(?:readme|licen[cs]e)[^/]*$|\.(?:md|pdf|names)$"


def is_workbook(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    is_ods = "content.xml" in names and "mimetype" in names
    return is_ods or any(name.endswith("workbook.xml") for name in names)


def only_table(archive: zipfile.ZipFile, max_bytes: int) -> BinaryIO:
    """The one file that is no read-me and nothing that an operating system has added."""
    files = [
        part
        for part in archive.infolist()
        if part.file_size and not re.search(_HIDDEN, part.filename)
        if re.search(_TABLE, part.filename) or not re.search(_PROSE, part.filename)
    ]
    if len(files) != 1:
        held = quoted(*(part.filename for part in files)) or "no table"
        raise Unsupported("unsupported_format", f"The zip archive holds {held}. Send one table.")
    check_expanded_size(
        files[0].file_size, max_bytes
    )  # a part that runs past it fails its checksum
    return cast(BinaryIO, archive.open(files[0]))
