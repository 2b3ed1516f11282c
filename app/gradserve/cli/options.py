"""Options that a command passes to the server as they are typed. The server checks them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated

import typer

Command = Callable[..., None]
Options = Mapping[str, tuple[str, str]]  # by the API's name: how a value looks, and what it does

TRAINING: Options = {
    "name": ("NAME", "Numbers the model as a version of this name."),
    "features": ("A,B", "The columns to use; by default, every usable one."),
    "exclude": ("A,B", "Columns to leave out."),
    "categorical": ("A,B", "Number columns to treat as categories."),
    "log": ("A,B", "Columns to take the log of; the target may be one."),
    "polynomial": ("A:3,B:2", "The highest power of each."),
    "interactions": ("JSON", 'Such as [["a","b"]].'),
    "date_parts": ("JSON", 'Such as {"sold":["month","weekday"]}.'),
    "weights": ("COLUMN", "Row weights."),
    "missing": ("impute|drop|error", "What to do with blanks."),
    "fit_intercept": ("true|false", "false fits through the origin."),
    "penalty": ("KEY:VALUE,…", "Such as strength:auto,l1_ratio:1."),
    "cv_folds": ("N", "0 turns cross-validation off."),
    "standard_errors": ("classical|hc3", "hc3 allows for unequal variances."),
    "optimizer": ("auto|batch|momentum", "The kind of step."),
    "learning_rate": ("RATE", "Used exactly as given."),
    "scaling": ("METHOD", "auto, none, standardize or whiten."),
    "init": ("START", 'random, zeros, or JSON such as {"model":"rent@2"}.'),
    "seed": ("N", "Fixes the random start and the folds."),
    "max_iterations": ("N", "By default, enough to converge."),
    "tolerance": ("STEP", "Stop at a step this small; 0 never stops."),
}
READING: Options = {
    "separator": ("CHARACTER", "Between the file's cells; or tab."),
    "decimal": (".|,", "The file's decimal mark."),
    "encoding": ("NAME", "Such as utf-8 or cp1250."),
    "header": ("true|false", "Whether the first row names the columns."),
    "sheet": ("NAME", "A workbook's sheet."),
    "date_format": ("FORMAT", "Such as %d/%m/%Y."),
    "missing_values": ("A,B", "More spellings of a blank."),
    "types": ("A:TYPE,…", "number, category or date."),
}
PREDICTING: Options = {
    "_interval": ("LEVEL", "Adds lower and upper, as with 0.95."),
    "_interval_of": ("observation|mean", "What the interval is for."),
    "_unseen": ("error|average", "What to do with a new category."),
}


def passing_on(*groups: Options) -> Callable[[Command], Command]:
    """Give a command these options in its `**options`. Read them with `as_typed`."""

    def declare(command: Command) -> Command:
        *own, _options = inspect.signature(command).parameters.values()
        more = [_parameter(name, *about) for group in groups for name, about in group.items()]
        command.__signature__ = inspect.Signature([*own, *more])  # type: ignore[attr-defined]
        return command

    return declare


def _parameter(name: str, metavar: str, about: str) -> inspect.Parameter:
    option = typer.Option(_flag(name), metavar=metavar, help=about)
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(
        name, kind, default=None, annotation=Annotated[list[str] | None, option]
    )


def as_typed(options: Mapping[str, list[str] | None]) -> dict[str, str | None]:
    """Each option is declared as a list only for this: otherwise the last would silently win."""
    if twice := [_flag(name) for name, values in options.items() if values and values[1:]]:
        raise typer.BadParameter(f"{', '.join(twice)} is given twice. Write a list as a,b.")
    return {name: values[0] if values else None for name, values in options.items()}


def _flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")
