"""Files and JSON to typed pieces.

A piece is a DataFrame of Float64 numbers, String categories and naive Datetime("us") dates, with
null for a blank. Each format only splits its input into cells (`source`); what the cells mean is
worked out once, for all formats (`rows`, `values`), in one or more `passes`.
"""

from gradserve.tables.conventions import NO_CONVENTIONS, Conventions, Style
from gradserve.tables.formats.decoding import count
from gradserve.tables.formats.detection import is_read_in_order
from gradserve.tables.formats.parsing import key_bound, parse_json
from gradserve.tables.formats.shapes import pandas_keys
from gradserve.tables.profiles import MICROSECONDS_A_DAY, Profile, iso, merge_profiles, profile
from gradserve.tables.reading import Keep, Table, read_file, read_json
from gradserve.tables.refusals import check_width
from gradserve.tables.rows.names import column_meant, matching_names, name_words, unused_name
from gradserve.tables.scoring import conformed, score_file, typed_json, without_totals
from gradserve.tables.values.cells import BLANK_WORDS, TRUTHS, cell_label
from gradserve.tables.values.guesses import with_spellings
from gradserve.tables.values.scales import check_alike, is_scaled
from gradserve.tables.values.units import CLOCK, unit_spellings

__all__ = [
    "BLANK_WORDS",
    "CLOCK",
    "MICROSECONDS_A_DAY",
    "NO_CONVENTIONS",
    "TRUTHS",
    "Conventions",
    "Keep",
    "Profile",
    "Style",
    "Table",
    "cell_label",
    "check_alike",
    "check_width",
    "column_meant",
    "conformed",
    "count",
    "is_read_in_order",
    "is_scaled",
    "iso",
    "key_bound",
    "matching_names",
    "merge_profiles",
    "name_words",
    "pandas_keys",
    "parse_json",
    "profile",
    "read_file",
    "read_json",
    "score_file",
    "typed_json",
    "unit_spellings",
    "unused_name",
    "with_spellings",
    "without_totals",
]
