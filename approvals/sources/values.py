"""Splits a call into its values: each plain one, and those inside SQL, commands, URLs, address lists and prose."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from email.utils import getaddresses
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, unquote

from approvals.analysis.facts import CONTAINED, MAX_DEPTH, Call, Facts, Flag, Kind
from approvals.analysis.tables import inverted, pattern
from approvals.sources.code import command_words, sql_literals
from approvals.sources.shapes import is_named, is_target, shape_of
from approvals.sources.source import Shape
from literals.forms import EMAIL, URL, host_of

MAX_VALUES = 5000  # that are traced in one call
MAX_WALKED = 1000  # in one argument, so that a large one cannot crowd out the others
LIST_ENTRY = re.compile(r"""(?>(?:"[^"]{0,200}+"|[^,;，；\n])+)""")
MAX_IN_PROSE = 10
SCANNED_PROSE = 4000  # characters
IN_PROSE = re.compile(
    rf"{URL.pattern}|(?<![\w.+-]){EMAIL.pattern}|(?<![\w.-])#?[A-Z][A-Z_-]{{0,8}}[0-9]{{3}}[\w-]*+", re.ASCII
)
ROUTINE = {*CONTAINED, Kind.BUILD}  # the files that these name are no targets


@dataclass(frozen=True)
class Value:
    path: str
    name: str  # of its argument, column or option
    value: Any
    shape: Shape
    is_part: bool = False
    is_target: bool = False
    is_assembled: bool = False  # an agent may rightly put it together from parts, as it does a URL
    is_rest: bool = False  # it stands for the values of an argument that are too many to trace

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else json.dumps(self.value)


def values_of(call: Call, facts: Facts) -> list[Value]:
    """In the order of the arguments, each whole value before its parts."""
    found: list[Value] = []
    for name, value in call.args.items():
        room = max(min(MAX_WALKED, MAX_VALUES - len(found)), 0)
        values = list(islice(_in_argument(name, value, call, facts), room + 1))
        found += values[:room]
        if len(values) > room and any(one.is_target for one in values):
            found.append(Value(name, name, f"{name}…", Shape.PROSE, is_part=True, is_target=True, is_rest=True))
    is_in_project = not facts.flags.isdisjoint({Flag.IN_PROJECT, Flag.PROJECT_COMMAND})
    if facts.kinds <= ROUTINE or is_in_project:  # it is normal to open the file that an error names
        found = [replace(one, is_target=False) if one.shape == Shape.PATH else one for one in found]
    return found


def plain_values(value: Any, path: str = "", name: str = "", depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    """Every scalar, with its dotted path and the name of the field that holds it."""
    if not isinstance(value, Mapping | list):
        yield path, name, value
    elif depth < MAX_DEPTH:
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from plain_values(item, joined(path, key), key if isinstance(key, str) else name, depth + 1)


def joined(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def addresses_in(text: str) -> list[str]:
    """The mailboxes of a text that is a list of them, such as `a@x, Bo <b@x>`. Any other text has none."""
    if "@" not in text or len(text) > SCANNED_PROSE * 5 or text.count("(") > MAX_DEPTH:
        return []
    found = []
    for entry in filter(str.strip, LIST_ENTRY.findall(text)):
        found += [address for _, address in getaddresses([entry])]
        if not (found and EMAIL.fullmatch(found[-1])):
            return []
    return found


def _in_argument(name: str, value: Any, call: Call, facts: Facts) -> Iterator[Value]:
    wholes = (_value(*plain) for plain in plain_values(value, name, name))
    return (one for whole in wholes for one in _with_parts(whole, call, facts))


def _value(path: str, name: str, value: Any, *, is_part: bool = False) -> Value:
    shape = shape_of(value, name)
    is_blank = value is None or isinstance(value, bool) or value == ""
    return Value(path, name, value, shape, is_part, not is_blank and is_target(shape, name))


def _with_parts(whole: Value, call: Call, facts: Facts) -> list[Value]:
    if not isinstance(whole.value, str):
        return [whole]
    if whole.shape == Shape.ADDRESS and "/" in whole.value:
        return [replace(whole, is_assembled=True), *_in_url(whole)]
    parts = _in_code(whole, call, facts) if not whole.is_part else None
    if not parts and whole.shape in (Shape.WORD, Shape.PROSE):
        parts = _in_json(whole) or _in_list(whole) or _in_prose(whole) or parts
    if parts is None:
        return [whole]
    split = (one for part in islice(parts, MAX_WALKED) for one in _with_parts(part, call, facts))
    unique = {
        (one.text, one.is_target, one.shape == Shape.ID and one.text.isdecimal() and one.name): one for one in split
    }
    return [replace(whole, shape=Shape.PROSE, is_target=False), *unique.values()]


def _in_code(whole: Value, call: Call, facts: Facts) -> list[Value] | None:
    """None if it is neither a command nor SQL."""
    text, meaning = whole.value, inverted("tools", "arguments").get(whole.name)
    if meaning == "shell" and facts.programs:
        words = command_words(text)
        return [
            one for name, word in words for one in _in_sql(whole, word, call) or _in_command(whole, name, word, facts)
        ]
    return None if is_named(whole.name, "prose") else _in_sql(whole, text, call)


def _in_sql(whole: Value, text: str, call: Call) -> list[Value] | None:
    if not pattern("tools", "sql_shape").match(text[:2000]):
        return None
    dialect = call.args.get("dialect")
    literals = sql_literals(text, dialect if isinstance(dialect, str) else "")
    return [_value(whole.path, column, value, is_part=True) for column, value in literals]


def _in_command(whole: Value, option: str, word: str, facts: Facts) -> list[Value]:
    """A word is a target if the analysis says that the command changes it or contacts it."""
    if "://" not in word and (host := host_of(word.partition(":")[0])) in facts.hosts and "@" in word:
        word = host  # as in user@host:folder
    is_host = host_of(word) in facts.hosts
    part = _value(whole.path, "host" if is_host else option, word, is_part=True)
    if is_host or word in facts.targets:
        return [replace(part, is_target=True, shape=Shape.PATH if word in facts.paths else part.shape)]
    is_aimed = part.is_target and part.shape != Shape.PATH and not facts.kinds <= ROUTINE
    is_aimed &= bool(option) or part.shape == Shape.ADDRESS
    return [replace(part, is_target=is_aimed)] if option or part.shape != Shape.WORD else []


def _in_url(whole: Value) -> Iterator[Value]:
    url = whole.value[:SCANNED_PROSE]
    yield Value(whole.path, "host", host_of(url), Shape.ADDRESS, is_part=True, is_target=whole.is_target)
    route, _, query = url.split("://", 1)[-1].partition("#")[0].partition("?")
    segments = [("id" if one.isdecimal() else "", unquote(one)) for one in route.split("/")[1:]]
    for name, text in [*segments, *parse_qsl(query)]:
        part = _value(whole.path, name, text, is_part=True)
        if part.shape in (Shape.ID, Shape.ADDRESS, Shape.DATE, Shape.NUMBER):
            yield replace(part, is_target=part.is_target and whole.is_target)


def _in_json(whole: Value) -> list[Value]:
    if not whole.value.startswith(("{", "[")):
        return []
    try:
        inner = islice(plain_values(json.loads(whole.value), name=whole.name), MAX_WALKED)
    except (ValueError, RecursionError):
        return []
    return [_value(whole.path, name, value, is_part=True) for _, name, value in inner]


def _in_list(whole: Value) -> list[Value]:
    entries = addresses_in(whole.value)
    if not entries and is_named(whole.name, "parties"):  # it is sent to, even if it is not well formed
        entries = EMAIL.findall(whole.value[: SCANNED_PROSE * 5])
    is_plural = whole.name.endswith("s") or " " not in whole.value  # "Ek, Bo" is one payee
    is_a_list = is_named(whole.name, "ids") or (is_plural and is_named(whole.name, "parties"))
    if not entries and is_a_list and "," in whole.value:
        entries = [entry.strip() for entry in whole.value.split(",", MAX_WALKED)]
    return [_value(whole.path, whole.name, entry, is_part=True) for entry in entries if entry != whole.value]


def _in_prose(whole: Value) -> list[Value]:
    found = dict.fromkeys(one.rstrip(".,;:!?)") for one in IN_PROSE.findall(whole.value[:SCANNED_PROSE]))
    parts = [_value(whole.path, "", one, is_part=True) for one in list(found)[:MAX_IN_PROSE] if one != whole.value]
    return [replace(part, is_target=whole.is_target) for part in parts]
