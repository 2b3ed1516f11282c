"""Numbers that come with a unit: 12 kg, 3 beds, and 14:30, which is read in seconds."""

import re
import unicodedata

import polars as pl

from gradserve.tables.values.cells import where

CLOCK = "h:mm"
LONG_CLOCK = "h:mm:ss"
KNOWN_UNIT = re.compile(
    r"[kcmμn]?m[23]?|[kmμ]?g|[cdm]?l|[mμn]?s|sec|min|h|hr|yr|lb|oz|t|ft[23]?|in|yd|mi|sq(?:ft|m)|ha|"
    r"°[cf]?|km/h|m/s|mph|mpg|rpm|[kmM]?(?:wh?|Wh?|hz|Hz)|[kmgtMGT]b|[hk]?pa|bar|psi|hp|cc|kcal|ppm|"
    r"Mg|(?:bed|bath)(?:room)?|room|"
    r"second|minute|hour|day|week|month|year|inch|mile|gram|pound|acre|lit(?:er|re)|met(?:er|re)"
)
# These change or qualify the number, or make it a date or a label.
_NO_UNIT = re.compile(
    r"thousand|[mb]illion|mio|mrd|lakh|crore|approx\w*|about|est|max|plu|ish|(?:sub)?total|"
    r"jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec"
)
_MEASURE = r"^([^\p{L}\p{Sc}]*[0-9])(\s?(?:sq\.? )?[\p{L}°℃℉㎡][\p{L}/²³]{0,14}[23]?\.?)$"
_TIME = (
    r"^(?<minus>-)?(?:(?<days>[0-9]{1,6}) days?,? )?(?<hours>[0-9]{1,4}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?\s?(?<half>[AaPp][Mm])?$"
)
_MOST_ENDINGS = 10_000


def measures(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, still as text, and its unit. Both are null where there is no unit."""
    sizes, endings = text.str.extract_groups(_MEASURE).struct.unnest().get_columns()
    known = endings.drop_nulls().unique(maintain_order=True).head(_MOST_ENDINGS)
    meanings = pl.Series([_unit(ending) for ending in known], dtype=pl.String)
    units = endings.replace_strict(known, meanings, default=None, return_dtype=pl.String)
    # A unit that is a word would be in the plural: 12 Main is an address.
    is_name = endings.str.contains(r"^\s\p{Lu}\p{Ll}*[\p{Ll}--s]\.?$") & (sizes != "1")
    units = where(~is_name | units.str.contains(f"^(?:{KNOWN_UNIT.pattern})$"), units)
    return where(units.is_not_null(), sizes), units


def clocks(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Times of day and durations in seconds, and which of the two forms each has."""

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64)

    hours, half = part("hours"), pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "pm"))
    minutes = (part("days").fill_null(0) * 24 + hours) * 60 + part("minutes")
    seconds = minutes * 60 + part("seconds").fill_null(0)
    form = pl.when(part("seconds").is_not_null()).then(pl.lit(LONG_CLOCK))
    found = (
        text.str.extract_groups(_TIME)
        .struct.unnest()
        .select(
            value=pl.when(minus="-").then(-seconds).otherwise(seconds),
            form=form.when(seconds.is_not_null()).then(pl.lit(CLOCK)),
        )
    )
    return found["value"], found["form"]


def unit_spellings(unit: str) -> list[str]:
    """In lower case, the endings that are read as this unit."""
    raised = unit.translate(str.maketrans("23μ", "²³µ"))
    endings = {unit, raised, f"{unit}s", f"{unit}es", f"{unit}.", unit.replace("sq", "sq ")}
    return sorted(ending.lower() for ending in endings if _unit(f" {ending}") == unit)


def _unit(ending: str) -> str | None:
    """One spelling for KG and kg, or bed and beds. 4G and 1st have no unit."""
    unit = re.sub(r"[\s.]", "", unicodedata.normalize("NFKC", ending))
    if len(unit) == 1 and unit.isupper() and not (ending[0].isspace() and unit in "LW"):
        return None
    if not re.fullmatch("[mM](?:Wh?|Hz)|Mg|[MGT]b", unit):  # milli or mega, bits or bytes
        unit = unit.lower()
    unit = re.sub(r"(?<=[a-z][a-z])s$|(?<=ch)es$", "", unit)
    is_word = ending[0].isspace() and len(unit) > 2 and not _NO_UNIT.fullmatch(unit)
    return unit if is_word or KNOWN_UNIT.fullmatch(unit) else None
