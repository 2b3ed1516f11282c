"""Every refusal, arranged by what the caller can do about it."""

from collections import Counter
from collections.abc import Iterable


class Problem(Exception):
    """A refusal with a stable `code`, and a `detail` that names the cause and the remedy."""

    status = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class TimedOut(Problem):
    status = 408


class Conflict(Problem):
    """The resource is not ready, or is in use."""

    status = 409


class TooLarge(Problem):
    status = 413


class Unsupported(Problem):
    """The file's format is not one that gradserve reads."""

    status = 415


class Invalid(Problem):
    status = 422


class Busy(Problem):
    status = 429


class Unavailable(Problem):
    """The database, the storage or the cluster is away. The same request may work later."""

    status = 503


def repeats(names: Iterable[str]) -> list[str]:
    """The names that occur more than once, for a refusal to list."""
    return [name for name, count in Counter(names).items() if count > 1]


def quoted(*texts: object, most: int = 8) -> str:
    """Users' names or values for a message: quoted, and cut to a readable length."""
    shown = [
        f"'{text[:80]}…'" if len(text) > 80 else f"'{text}'" for text in map(str, texts[:most])
    ]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(shown) + rest


def printable(text: str) -> str:
    """With escapes for whatever could move the cursor, recolour a terminal or start a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def figure(value: float) -> str:
    """A number for a message: four digits, or a large one in full."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
