"""Bringing the conventions of earlier rows to bear on a source."""

from collections.abc import Mapping
from dataclasses import replace

from gradserve.tables.batches import Task
from gradserve.tables.conventions import Style
from gradserve.tables.formats.source import ReadRequest, Source
from gradserve.tables.values.guesses import is_date_name


def make_task(
    source: Source, names: list[str], styles: Mapping[str, Style], request: ReadRequest
) -> Task:
    blanks = list(dict.fromkeys([*request.like.missing_values, *request.options.missing_values]))
    options = request.options.model_copy(update={"missing_values": blanks})
    expected = [_for_source(styles[n], n, source, request) if n in styles else None for n in names]
    return Task(source, names, expected, options, scoring=request.features is not None)


def _for_source(style: Style, name: str, source: Source, request: ReadRequest) -> Style:
    if style.type == "date":
        counts_days = style.literal or is_date_name(name)
        return replace(
            style, epoch=source.epoch or style.epoch or ("days" if counts_days else None)
        )
    # Commas between the cells, or JSON, say more than an earlier file of another kind does.
    plain = source.decimal == "." != request.like.usual_decimal and len(source.header) > 1
    return replace(style, convention=None) if plain else style
