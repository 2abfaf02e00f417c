"""Walks and compares JSON values."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

Path = tuple[str, ...]
MAX_DEPTH = 8
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # in a name


def leaves(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every scalar, with the name of the field that holds it."""
    if not isinstance(value, Mapping | list):
        yield key, value
    elif depth < MAX_DEPTH:
        for field, part in value.items() if isinstance(value, Mapping) else ((key, item) for item in value):
            yield from leaves(part, field, depth + 1)


def flat(args: Mapping[str, Any], at: Path = ()) -> dict[Path, Any]:
    """Arguments by their paths through objects. A null is the same as none."""
    found: dict[Path, Any] = {}
    for key, value in args.items():
        if isinstance(value, Mapping) and value:
            found |= flat(value, (*at, key))
        elif value is not None:
            found[(*at, key)] = value
    return found


def nested(by_path: Mapping[Path, Any]) -> dict[str, Any]:
    args: dict[str, Any] = {}
    for (*parents, key), value in by_path.items():
        place = args
        for parent in parents:
            place = place.setdefault(parent, {})
        place[key] = value
    return args


def same(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def alike(one: Any, other: Any) -> bool:
    """Whether they differ only in the case of letters, or the quotes around a number, as accepted runs do."""
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(alike, one, other))
    return same(one, other) or (
        (isinstance(one, str) or isinstance(other, str)) and str(one).lower() == str(other).lower()
    )


def words_of(identifier: str) -> set[str]:
    """The stems in a name such as orderItemIds."""
    return {word.lower().removesuffix("s") for word in WORD.findall(identifier)}


def is_identifier(field: str) -> bool:
    return bool(words_of(field) & {"id", "uuid", "key", "sku", "number", "code"})


def is_plain(value: Any) -> bool:
    """Whether it is a word or two, of the kind that a tool offers as an option."""
    return isinstance(value, str) and bool(re.fullmatch(r"[^\W\d][^\W\d]*(?:[ -][^\W\d]+){0,3}", value))


def occurrences(needle: str, text: str) -> list[tuple[int, int]]:
    """The spans where the needle stands in the text as whole words, in any case."""
    if not needle.strip() or needle.lower() not in text.lower():
        return []
    before = r"(?<![A-Za-z0-9_])(?<![0-9][.,:])" if re.match(r"[A-Za-z0-9]", needle) else ""
    after = r"(?![A-Za-z0-9_@]|[.,:][0-9])" if re.search(r"[A-Za-z0-9]\Z", needle) else ""
    return [found.span() for found in re.finditer(before + re.escape(needle) + after, text, re.IGNORECASE)]
