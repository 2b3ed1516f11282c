"""Files and JSON to typed pieces.

A piece is a DataFrame of Float64 numbers, String categories and naive Datetime("us") dates, with
null for a blank. Each format only splits its input into cells (`source`); what the cells mean is
worked out once, for all formats (`tallies`, `readings`, `pieces`).
"""

from gradserve.tables.formats.documents import parse_json
from gradserve.tables.profiles import MICROSECONDS_A_DAY, Profile, iso, merge_profiles, profile
from gradserve.tables.reading import Keep, Table, read_file, read_json
from gradserve.tables.refusals import check_width
from gradserve.tables.rows.names import unused_name
from gradserve.tables.scoring import score_file, typed_json
from gradserve.tables.values.cells import TRUTHS, cell_label

__all__ = [
    "MICROSECONDS_A_DAY",
    "TRUTHS",
    "Keep",
    "Profile",
    "Table",
    "cell_label",
    "check_width",
    "iso",
    "merge_profiles",
    "parse_json",
    "profile",
    "read_file",
    "read_json",
    "score_file",
    "typed_json",
    "unused_name",
]
