"""Files and JSON to typed pieces.

A piece is a DataFrame of Float64 numbers, String categories and naive Datetime("us") dates, with
null for a blank. Each format only splits its input into cells (`source`); what the cells mean is
worked out once, for all formats (`tallies`, `readings`, `pieces`).
"""

from app.tabular.cells import cell_label
from app.tabular.documents import parse_json
from app.tabular.names import unused_name
from app.tabular.profiles import MICROSECONDS_A_DAY, Profile, merge_profiles, profile
from app.tabular.refusals import check_width
from app.tabular.scoring import score_file, typed_json
from app.tabular.tables import Keep, Table, read_file, read_json

__all__ = [
    "MICROSECONDS_A_DAY",
    "Keep",
    "Profile",
    "Table",
    "cell_label",
    "check_width",
    "merge_profiles",
    "parse_json",
    "profile",
    "read_file",
    "read_json",
    "score_file",
    "typed_json",
    "unused_name",
]
