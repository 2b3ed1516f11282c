"""NIST's Statistical Reference Datasets for linear least squares."""

import csv
import json
import math
from fractions import Fraction

SETS = [
    "filip",
    "longley",
    "noint1",
    "noint2",
    "norris",
    "pontius",
    "wampler1",
    "wampler2",
    "wampler3",
    "wampler4",
    "wampler5",
]


def certified_set(reference_data, name):
    """A set's columns, and its certified values."""
    rows = list(csv.DictReader((reference_data / f"nist/{name}.csv").read_text().splitlines()))
    certified = json.loads((reference_data / "nist/certified.json").read_text())[name]
    return {column: [float(row[column]) for row in rows] for column in rows[0]}, certified


def with_powers(table, certified):
    powers = range(2, (certified.get("degree") or 1) + 1)
    return table | {f"x{power}": [x**power for x in table["x"]] for power in powers}


def correct_digits(found, certified):
    """Of the worst value. The certificates have 15."""
    errors = [abs(Fraction(f) / Fraction(c) - 1) for f, c in zip(found, certified, strict=True)]
    return max(0, -math.log10(max(*errors, 1e-15)))
