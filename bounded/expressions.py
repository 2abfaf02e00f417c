"""CEL, for rules, checks, skills and teams.

The library has no limit on cost and keeps the GIL. Its `filter` and `map` are quadratic, as they copy what they have
built at every element. So an expression runs in this process only if its text and its values rule out a long run.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any

import cel
from cachetools import LRUCache

from bounded.process import Overrun, run, weight_of

QUICK_WORK = 500_000  # values copied, at the very most
QUICK_WEIGHT = 20_000
WEIGHT_PER_SECOND = 100_000
CALL = r"\b(?:{})\s*[(/]"  # a comment may stand before the bracket
LOOP = re.compile(CALL.format("all|exists|exists_one|existsOne|map|filter|join"))
BUILDING = re.compile(CALL.format("map|filter"))
QUOTING = re.compile(CALL.format("text|sql_text|sql_name|shell_word|markdown_text|format_date"))  # of skills
# A pattern that is written out, and has no counted repeat, is no larger than it looks. An escape could spell a brace.
PLAIN_PATTERN = re.compile(r"""\.matches\(\s*[rR]?(["'])((?:\\[^xXuU0-7{]|(?!\1)[^{\\])*)\1\s*\)""")

Functions = Mapping[str, Callable[..., Any]]

_as_text = json.JSONEncoder(sort_keys=True, ensure_ascii=False, default=repr).encode
# A call is classified again at each step towards running, under its task's lock, which must not wait each time.
_verdicts: LRUCache[bytes, bool | str] = LRUCache(4096)
_verdicts_lock = Lock()


class Program:
    """A compiled expression, with what its text says about its cost. Raises ValueError if it is not CEL."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.native = cel.compile(source)
        self.variables = tuple(self.native.variables())
        self.functions = self.native.functions()
        uses = 1 + sum(word in self.variables for word in re.findall(r"\w+", source))  # each can copy a value
        steps = 1 + len(re.findall(r"[.+({\[]", source))
        loops = len(LOOP.findall(source))
        patterns = [pattern for _, pattern in PLAIN_PATTERN.findall(source)]
        self._pattern_length = sum(map(len, patterns))
        self._weight = weight_of(source) + (100 if patterns else 0)  # each use compiles the pattern again
        self._passes = loops + len(BUILDING.findall(source))
        self._longest = 1 + source.count(",")
        factor = uses ** (1 + loops) * steps * 5 ** len(QUOTING.findall(source)) * (1 + self._pattern_length)
        is_opaque = len(re.findall(CALL.format("matches"), source)) > len(patterns)
        self._factor = math.inf if is_opaque or factor > QUICK_WORK else factor

    def is_quick_on(self, given: "_Given") -> bool:
        if given.weight > QUICK_WEIGHT:
            return False
        rounds: int = max(given.longest, self._longest) ** self._passes if self._passes else 1
        return (given.weight + self._weight) * rounds <= QUICK_WORK / self._factor


compiled = lru_cache(maxsize=4096)(Program)


class Variables:
    """Values that expressions can name. They must not change meanwhile, as each is converted only once."""

    def __init__(self, values: Mapping[str, Any], functions: Functions | None = None) -> None:
        self._values, self._functions = values, dict(functions or {})
        self._given: dict[tuple[str, ...], _Given] = {}

    def evaluate(self, program: Program) -> Any:
        """Raises Overrun, or whatever the expression raises, such as KeyError for a missing field."""
        given = self._named_by(program)
        return _in_child(program, given) if self.may_be_slow(program) else program.native.execute(given.context)

    def may_be_slow(self, program: Program) -> bool:
        return not program.is_quick_on(self._named_by(program))

    def _named_by(self, program: Program) -> "_Given":
        if (given := self._given.get(program.variables)) is None:
            names = tuple(filter(self._values.__contains__, program.variables))  # without those that its loops bind
            given = self._given.get(names) or _Given({name: self._values[name] for name in names}, self._functions)
            self._given[names] = self._given[program.variables] = given
        return given


class _Given:
    """The values that one expression names."""

    def __init__(self, values: dict[str, Any], functions: dict[str, Callable[..., Any]]) -> None:
        self.values, self.functions = values, functions
        self.text = _as_text(values)
        self.weight = weight_of(self.text)

    @cached_property
    def longest(self) -> int:
        return _longest(self.values)

    @cached_property
    def context(self) -> cel.Context:
        return _context(self.values, self.functions)


def _longest(value: Any) -> int:
    """The most elements that a loop over any part of the value can have."""
    if not isinstance(value, dict | list | tuple):
        return 0
    return max([len(value), *map(_longest, value.values() if isinstance(value, dict) else value)])


def _context(values: dict[str, Any], functions: dict[str, Callable[..., Any]]) -> cel.Context:
    context = cel.Context(functions=functions)
    for name, value in values.items():
        try:
            context.add_variable(name, value)
        except (ValueError, TypeError, OverflowError):
            continue  # CEL cannot hold it, so an expression fails only if it needs it
    return context


def _in_child(program: Program, given: _Given) -> Any:
    key = hashlib.sha256(f"{program.source}\0{given.text}".encode(errors="surrogatepass")).digest()
    with _verdicts_lock:
        verdict = _verdicts.get(key)
    if verdict is None:
        try:
            value = run(_execute, program.source, given.values, given.functions, slack=given.weight / WEIGHT_PER_SECOND)
        except Overrun as overrun:
            verdict = str(overrun)
        else:
            if not isinstance(value, bool):
                return value
            verdict = value
        with _verdicts_lock:
            _verdicts[key] = verdict
    if isinstance(verdict, str):
        raise Overrun(verdict)
    return verdict


def _execute(source: str, values: dict[str, Any], functions: dict[str, Callable[..., Any]]) -> Any:
    return compiled(source).native.execute(_context(values, functions))
