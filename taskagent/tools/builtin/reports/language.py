"""The part of Liquid that templates may use. It reaches no file or Python attribute, and cannot build large values."""

import re
import time
from collections.abc import Callable, Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from liquid import Environment, RenderContext, StrictDefaultUndefined
from liquid.exceptions import LiquidError, ResourceLimitError, UndefinedError
from liquid.output import LimitedStringIO

from taskagent.tools.errors import ToolError

SECONDS = 10
MAX_TEMPLATE_CHARACTERS = 1_000_000
MAX_OUTPUT_BYTES = 10 * 2**20
MAX_REPEATS = 50_000
PLACEHOLDER = re.compile(r"\{\{(?:(?!\{\{).){1,500}?\}\}|\{%(?:(?!\{%).){1,500}?%\}", re.DOTALL)
ONLY_TAGS = re.compile(r"(?:[ \t]*\{%(?:(?!%\}|\{%).){1,500}%\})+[ \t]*")
TAGS = {"content", "output", "illegal", "if", "unless", "case", "for", "break", "continue", "comment", "#"}
FILTERS = {
    *("default", "upcase", "downcase", "capitalize", "strip", "truncate", "date"),
    *("abs", "round", "plus", "minus", "times", "divided_by"),
    *("size", "first", "last", "map", "where", "sort", "reverse", "sum"),
}


class Limited(Environment):
    loop_iteration_limit = MAX_REPEATS
    suppress_blank_control_flow_blocks = False


class Timed(RenderContext):
    deadline: float

    def get(self, *args: Any, **options: Any) -> object:
        if time.monotonic() > self.deadline:
            raise ResourceLimitError(f"it took over {SECONDS} seconds", token=None)
        return super().get(*args, **options)


def render(source: str, values: Mapping[str, Any], **filters: Callable[..., str]) -> str:
    _check(source)
    output = LimitedStringIO(limit=MAX_OUTPUT_BYTES)
    try:
        template = _environment(filters).from_string(source)
        context = Timed(template, globals=values)
        context.deadline = time.monotonic() + SECONDS
        template.render_with_context(context, output)
    except UndefinedError as error:
        used = " ".join(dict.fromkeys(PLACEHOLDER.findall(source)))[:3000]
        raise ToolError(f"A value is missing: {error.message}. The template has: {used}") from None
    except ResourceLimitError as error:
        raise ToolError(f"The template is past a limit: {error.message}.") from None
    except LiquidError as error:
        raise ToolError(f"The template cannot be filled: {error.message}.{_near(error, source)}") from None
    except (ArithmeticError, ValueError, TypeError, RecursionError) as error:
        raise ToolError(f"The template cannot be filled with these values: {error}.") from None
    return output.getvalue()


def _check(source: str) -> None:
    if len(source) > MAX_TEMPLATE_CHARACTERS:
        raise ToolError(f"A template may have {MAX_TEMPLATE_CHARACTERS:,} characters at most.")
    if stray := re.search(r"\{[{%].{0,30}", PLACEHOLDER.sub("", source)):
        raise ToolError(f"A placeholder is not closed, or has over 500 characters: {stray[0]!r}.")
    if any(re.search(r"\(.*\.\.", placeholder, re.DOTALL) for placeholder in PLACEHOLDER.findall(source)):
        raise ToolError("A template cannot use a range like (1..9). Loop over a list from the values.")


def _environment(filters: Mapping[str, Callable[..., str]]) -> Environment:
    environment = Limited(undefined=StrictDefaultUndefined)
    environment.tags = {name: tag for name, tag in environment.tags.items() if name in TAGS}
    environment.filters = {name: environment.filters[name] for name in FILTERS} | {"number": _number, **filters}
    return environment


def _number(value: Any, places: int = 0, decimal_mark: str = ".") -> str:
    """Rounds as a spreadsheet does."""
    if value is None:
        return ""
    try:
        rounded = Decimal(str(value)).quantize(Decimal(10) ** -min(max(places, 0), 10), ROUND_HALF_UP)
    except ArithmeticError:
        raise ToolError(f"The template needs a number, not {str(value)[:40]!r}.") from None
    return f"{rounded:,f}".translate(str.maketrans(",.", ".," if decimal_mark == "," else ",."))


def _near(error: LiquidError, source: str) -> str:
    at = error.token.start_index if error.token else -1
    return next((f" See {found[0]}" for found in PLACEHOLDER.finditer(source) if found.start() <= at < found.end()), "")
