"""Telling when two labels are one level: Yes, yes and YES, but not AA, Aa and aa."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping

# Genotypes, and single letters other than those of yes, no, true, false and male.
_CODE = re.compile(r"(?:([a-z])\1)+|(?![yntfm])[a-z]")
_STRAY_END = re.compile(r"(?<=[^\W\d])\.$|(?<=^\d{4})\.0$|(?<=^\d{5})\.0$")


class Speller:
    """Gives a label the spelling of its level, if it has one."""

    def __init__(self, spellings: Mapping[str, list[str]]) -> None:
        self._known = {
            one: level for level, others in spellings.items() for one in (level, *others)
        }
        self._alike = _grouped(spellings)

    def __call__(self, label: str) -> str:
        if label in self._known:
            return self._known[label]
        levels = self._alike.get(_tidy(label).lower(), [])
        return levels[0] if len(levels) == 1 and not case_matters([label, *levels]) else label

    def aliases(self, levels: Collection[str | None]) -> tuple[dict[str, str], dict[str, str]]:
        """For an export of these levels: the other spellings that were seen, and the levels that
        any letter case and a final full stop leave the same, by their spelling in lower case."""
        known = {label: level for label, level in self._known.items() if level in levels}
        free = [v for v in known.values() if self(v.upper()) == self(v.lower()) == v]
        seen = {label: level for label, level in known.items() if label != level}
        return seen, {level.lower().rstrip("."): level for level in free}


def spellings_of(rows: Mapping[str, int]) -> dict[str, list[str]]:
    """The levels that these labels come to, each under its commonest spelling."""
    spellings: dict[str, list[str]] = {}
    for labels in _grouped(rows).values():
        if labels[1:] and not case_matters(labels):
            level, *others = sorted(labels, key=lambda label: (-rows[label], *_oddness(label)))
            spellings[level] = others
        else:
            spellings |= {label: [] for label in labels}
    return spellings


def case_matters(labels: Collection[str]) -> bool:
    """Whether labels that are otherwise alike are codes, which letter case tells apart."""
    tidy = set(map(_tidy, labels))
    return len(tidy) > 1 and any(map(_is_code, tidy))


def _is_code(label: str) -> bool:
    """Such as Aa, mW or x7Kq, unlike McDonald."""
    mixed = label not in (label.lower(), label.upper(), label.title(), label.capitalize())
    terse = len(label) <= 4 or (label.isalnum() and not label.isalpha())
    return (mixed and terse) or _CODE.fullmatch(label.lower()) is not None


def _grouped(labels: Collection[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[_tidy(label).lower()].append(label)
    return groups


def _tidy(label: str) -> str:
    """With letters of the usual width, single spaces, and no final full stop or zip code's .0."""
    if not label.isascii():
        label = re.sub(
            "[\uff00-\uffef]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), label
        )
    label = " ".join(label.split())
    return _STRAY_END.sub("", label) if "." in label else label


def _oddness(label: str) -> tuple[bool, bool, str]:
    return label != _tidy(label), label.isupper(), label
