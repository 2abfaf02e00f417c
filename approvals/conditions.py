"""Rules' conditions, in CEL."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache

import cel
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.analysis import Facts, Flag, Kind

MAX_LENGTH = 2000
VARIABLES = {"tool", "args", "annotations", "facts", "agent", "requester", "task_type"}
TYPES = {"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"}
FUNCTIONS = {
    *("size", "contains", "startsWith", "endsWith", "matches"),
    *("int", "uint", "double", "string", "bytes", "dyn", "type", "timestamp", "duration"),
    *("getFullYear", "getMonth", "getDate", "getDayOfYear", "getDayOfMonth", "getDayOfWeek"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
}
# The library shows no syntax tree. The last line uses up texts and comments, so that only code is searched.
MENTION = re.compile(
    r"""
      ["'](?P<kind>\w+)["']\s+in\s+facts\.kinds\b
    | ["'](?P<flag>\w+)["']\s+in\s+facts\.flags\b
    | (?<![\w.])facts\.kind\s*[=!]=\s*["'](?P<gravest>\w+)["']
    | (?<![\w.])facts\s*\.\s*(?P<fact>\w+)\b(?!\s*\()
    | (?<![\w.])facts\s*\[\s*["'](?P<key>\w+)["']\s*\]
    | \.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(?P<bound>\w+)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | //[^\n]*
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def compiled(condition: str) -> cel.Program:
    return cel.compile(condition)


def validate_condition(condition: str) -> None:
    if len(condition) > MAX_LENGTH:
        raise ValidationError(_("A condition can have at most %(limit)d characters.") % {"limit": MAX_LENGTH})
    _require_known_names(require_cel(condition))


def require_cel(expression: str) -> cel.Program:
    try:
        return compiled(expression)
    except ValueError as error:
        cause = str(error).partition("ERROR: <input>:")[2].splitlines() or [str(error)]
        raise ValidationError(_("This is not valid CEL, at %(cause)s") % {"cause": cause[0][:200]}) from None


def holds(condition: str, context: cel.Context) -> bool:
    """Raises whatever the expression raises, such as KeyError for a missing argument."""
    answer = compiled(condition).execute(context) if condition.strip() else True
    if not isinstance(answer, bool):
        raise TypeError("the condition is neither true nor false")
    return answer


def _require_known_names(program: cel.Program) -> None:
    """A misspelt name would only show once a call arrives, or never."""
    mentions = list(MENTION.finditer(program.source))

    def named(*groups: str) -> set[str]:
        return {mention[group] for mention in mentions for group in groups if mention[group]}

    functions = (name for name in program.functions() if name[0].isalpha())  # the others are operators
    _require(set(program.variables()) - named("bound") - TYPES, VARIABLES, _("There is no variable named %(name)s."))
    _require(functions, FUNCTIONS, _("There is no function named %(name)s."))
    _require(named("fact", "key"), Facts().as_json(), _("There is no fact named %(name)s."))
    _require(named("kind", "gravest"), set(Kind), _("There is no kind named %(name)s."))
    _require(named("flag"), set(Flag), _("There is no flag named %(name)s."))


def _require(names: Iterable[str], known: Collection[str], words: str) -> None:
    if unknown := sorted(set(names) - set(known)):
        choices = get_close_matches(unknown[0], known, n=1) or sorted(known)
        hint = _("Did you mean %(choices)s?") % {"choices": ", ".join(choices)}
        raise ValidationError(f"{words % {'name': unknown[0]}} {hint}")
