"""CEL expressions, written between ${{ and }} in a skill's values."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import cel

from memory.skills.errors import ExpressionError
from memory.skills.functions import FUNCTIONS, text

MAX_LENGTH = 1000
MAX_VALUE = 4_000_000
MAX_LOOPS = 3  # CEL always ends, but each nested loop multiplies the time
TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}]""")
LOOP = re.compile(r"\.\s*(?:map|filter|all|exists|exists_one|existsOne)\s*\(\s*(\w+)")
CEL_FUNCTIONS = re.compile(
    r"size|contains|startsWith|endsWith|matches|string|int|uint|double|timestamp|duration|min|max|get[A-Z]\w+"
)


class Expression:
    def __init__(self, source: str) -> None:
        self.source = " ".join(source.split())[:100]
        bound = LOOP.findall(source)
        if len(source) > MAX_LENGTH or len(bound) > MAX_LOOPS:
            raise ExpressionError(f"an expression can have at most {MAX_LENGTH} characters and {MAX_LOOPS} loops.")
        self._program = _compile(source)
        self.names = {name for name in self._program.variables() if name.isidentifier()} - set(bound)

    def value(self, context: cel.Context) -> Any:
        """Always JSON, with a timestamp as ISO text."""
        try:
            return _as_json(self._program.execute(context))
        except KeyError as error:
            raise ExpressionError(f"{self.source} has no value: there is no field {error}.") from None
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise ExpressionError(f"{self.source} has no value: {error}") from None


def render(template: Any, context: cel.Context) -> Any:
    """An expression that is the whole value keeps its type. What one gives is never read as another."""
    if isinstance(template, dict):
        return {name: render(value, context) for name, value in template.items()}
    if isinstance(template, list):
        return [render(value, context) for value in template]
    if not isinstance(template, str):
        return template
    match _parts(template):
        case ("", Expression() as whole, "" | "\n"):
            return whole.value(context)
        case parts:
            return _limited("".join(part if isinstance(part, str) else text(part.value(context)) for part in parts))


def names_in(template: Any) -> set[str]:
    """The parameters, steps and built-in values that a template reads."""
    if isinstance(template, str):
        return {name for part in _parts(template) if isinstance(part, Expression) for name in part.names}
    if isinstance(template, dict):
        return names_in(list(template.values()))
    return {name for item in template for name in names_in(item)} if isinstance(template, list) else set()


@lru_cache(maxsize=4096)
def _parts(template: str) -> tuple[str | Expression, ...]:
    return tuple(_split(template))


def _split(rest: str) -> Iterator[str | Expression]:
    while "${{" in rest:
        literal, _, rest = rest.partition("${{")
        end = _closing(rest)
        yield from (literal, Expression(rest[:end].strip()))
        rest = rest[end + 2 :]
    yield rest


def _closing(rest: str) -> int:
    """Where the expression ends: at the first }} that is outside its strings and maps."""
    depth = 0
    for token in TOKEN.finditer(rest, 0, 2 * MAX_LENGTH):
        if depth == 0 and rest.startswith("}}", token.start()):
            return token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
    raise ExpressionError(f"${{{{ is not closed by }}}} within {MAX_LENGTH} characters.")


def _compile(source: str) -> cel.Program:
    try:
        program = cel.compile(source)
    except ValueError as error:
        cause = str(error).partition("ERROR: <input>:")[2].partition("\n")[0].partition(" expecting")[0]
        raise ExpressionError(f"{source[:100]!r} is not valid CEL, at {cause[:200]}") from None
    for name in program.functions():
        if re.fullmatch(r"[A-Za-z]\w*", name) and name not in FUNCTIONS and not CEL_FUNCTIONS.fullmatch(name):
            raise ExpressionError(f"there is no function {name}.")
    return program


def _as_json(value: Any) -> Any:
    """Keys are sorted because CEL's maps have no order, and the same inputs must give the same call."""
    return json.loads(_limited(json.dumps(value, ensure_ascii=False, allow_nan=False, sort_keys=True, default=_iso)))


def _limited(value: str) -> str:
    if len(value) > MAX_VALUE:
        raise ExpressionError(f"a value can have at most {MAX_VALUE:,} characters.")
    return value


def _iso(value: Any) -> str:
    if not hasattr(value, "isoformat"):
        raise TypeError(f"{type(value).__name__} is not a JSON value.")
    return text(value)
