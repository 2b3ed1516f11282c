"""Options that a command passes to the server as they are typed. The server checks them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from typer.core import TyperCommand, TyperOption

Command = Callable[..., None]

_BOOLEAN = "[true|false]"
_SHAPES = {"array": "A,B", "object": "KEY:VALUE,…", "integer": "N", "boolean": _BOOLEAN}
_TRUTHS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0", "null", "")


class WithBareFlags(TyperCommand):
    """A boolean is true if no truth value follows it. Typer has no optional values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (p for p in self.params if isinstance(p, TyperOption) and not p.is_flag)
        shapes = {flag: option.metavar for option in options for flag in option.opts}
        words, rest = list[str](), list(args)
        while rest and rest[0] != "--":
            words.append(word := rest.pop(0))
            if shapes.get(word) == _BOOLEAN and not (rest and rest[0].lower() in _TRUTHS):
                words.append("true")
            elif word in shapes and rest:
                words.append(rest.pop(0))
        return super().parse_args(ctx, words + rest)


def passing_on(*schemas: type[BaseModel]) -> Callable[[Command], Command]:
    """Give a command the schemas' other fields in its `**options`. Read them with `as_typed`."""

    def declare(command: Command) -> Command:
        *own, _options = inspect.signature(command).parameters.values()
        fields = (each for s in schemas for each in s.model_json_schema()["properties"].items())
        taken = {parameter.name for parameter in own}
        more = [_parameter(name, field) for name, field in fields if name.strip("_") not in taken]
        command.__signature__ = inspect.Signature([*own, *more])  # type: ignore[attr-defined]
        return command

    return declare


def _parameter(name: str, field: dict[str, Any]) -> inspect.Parameter:
    forms = dict.fromkeys(_form(choice) for choice in field.get("anyOf", [field]))
    metavar = "|".join(form for form in forms if form != "NULL")
    option = typer.Option(_flag(name), metavar=metavar, help=field.get("description"))
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(
        name, kind, default=None, annotation=Annotated[list[str] | None, option]
    )


def _form(choice: dict[str, Any]) -> str:
    """How a value of this JSON schema is typed."""
    if words := choice.get("enum", [choice["const"]] if "const" in choice else None):
        return "|".join(words)
    inner = choice.get("items") or choice.get("additionalProperties") or {}
    kind: str = choice.get("type", "object")
    return "JSON" if inner.get("type") == "array" else _SHAPES.get(kind, kind.upper())


def as_typed(options: Mapping[str, list[str] | None]) -> dict[str, str | None]:
    """Each option is declared as a list only for this: otherwise the last would silently win."""
    if twice := [_flag(name) for name, values in options.items() if values and values[1:]]:
        raise typer.BadParameter(f"{', '.join(twice)} is given twice. Write a list as a,b.")
    given = {name.strip("_"): values[0] for name, values in options.items() if values}
    # An empty value is the option's default, but for `features`, where it means none.
    return {name: text or ("[]" if name == "features" else None) for name, text in given.items()}


def _flag(name: str) -> str:
    return "--" + name.strip("_").replace("_", "-")
