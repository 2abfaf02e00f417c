"""Rules' conditions, in CEL."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from enum import StrEnum

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.analysis import Facts, Flag, Kind
from approvals.analysis.facts import WIDTH_FACTS, Extent
from approvals.concerns.concern import ConcernKind
from approvals.sources.source import Origin
from bounded.expressions import Program, Variables, compiled

MAX_LENGTH = 2000
SCRUTINY = {"sources", "concerns"}
VARIABLES = {"tool", "args", "annotations", "facts", "agent", "requester", "task_type", *SCRUTINY}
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
    | (?<![\w.])sources\s*(?:\.\s*|\[\s*["'])(?P<source>\w+)\b(?!\s*\()
    | \.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(?P<bound>\w+)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | //[^\n]*
    """,
    re.VERBOSE,
)
TEXT = r"""[rR]?(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
# A subject of a rename, with the test against fixed text that it is part of, if it is part of one.
NAME_TEST = re.compile(
    rf"""
      (?: (?P<left>{TEXT}) \s* (?P<before>[=!]=) \s* )?
      (?<![\w.]) (?P<subject> agent\b | task_type\b | args \s* (?: \.\s*connection\b | \[\s*["']connection["']\s*\] ) )
      (?(left) | (?:
          \s* (?P<after>[=!]=) \s* (?P<right>{TEXT})
        | \s+ in \s* \[ (?P<listed> \s* {TEXT} (?: \s*,\s* {TEXT} )* ) \s*,?\s* \]
        | (?P<method> \.\s* (?:startsWith|endsWith|contains|matches) \s*\(\s* {TEXT} \s*\) )
      )? )
    | (?P<text>{TEXT}) | //[^\n]*
    """,
    re.VERBOSE,
)

LISTS = {  # the variables that hold names, which are compared with fixed text
    "concerns": r"concerns",
    "extents": r"""facts\s*(?:\.\s*undo\b|\[\s*["']undo["']\s*\])""",
    "origins": rf"sources(?:\s*\.\s*\w+\b(?!\s*\()|\s*\[\s*{TEXT}\s*\])+",
}


class Subject(StrEnum):
    """What conditions refer to by a name, and admins can rename."""

    AGENT = "agent"
    TASK_TYPE = "task_type"
    CONNECTION = "args.connection"


def validate_condition(condition: str) -> None:
    if len(condition) > MAX_LENGTH:
        raise ValidationError(_("A condition can have at most %(limit)d characters.") % {"limit": MAX_LENGTH})
    _require_known_names(require_cel(condition))


def require_cel(expression: str) -> Program:
    try:
        return compiled(expression)
    except ValueError as error:
        cause = str(error).partition("ERROR: <input>:")[2].splitlines() or [str(error)]
        raise ValidationError(_("This is not valid CEL, at %(cause)s") % {"cause": cause[0][:200]}) from None


def holds(condition: str, variables: Variables) -> bool:
    """Whether the condition is true. Raises Overrun, or what it raises, such as KeyError for a missing argument."""
    answer = variables.evaluate(compiled(condition)) if condition.strip() else True
    if not isinstance(answer, bool):
        raise TypeError("the condition is neither true nor false")
    return answer


def tests_scrutiny(condition: str) -> bool:
    """Whether the condition names `sources` or `concerns`."""
    with suppress(ValueError):
        return not SCRUTINY.isdisjoint(compiled(condition).variables)
    return False


def tests_width(condition: str) -> bool:
    """Whether the condition names the count or the share of a write's rows."""
    return any((one["fact"] or one["key"]) in WIDTH_FACTS for one in MENTION.finditer(condition))


def tests_undo(condition: str) -> bool:
    return any((one["fact"] or one["key"]) == "undo" for one in MENTION.finditer(condition))


def with_new_name(condition: str, subject: Subject, old: str, new: str) -> str:
    """The condition, changed to treat the new name like the old. Raises ValueError if that cannot be done safely."""
    found = list(NAME_TEST.finditer(condition))
    uses = [one for one in found if _subject_of(one) == subject]
    if not all(_is_whole_test(use) or re.search(r"has\s*\(\s*$", condition[: use.start()]) for use in uses):
        texts = {text for one in found if not _is_whole_test(one) for text in _texts(one[0])}
        if any(_resemblance(text, old) != _resemblance(text, new) for text in texts):
            raise ValueError("the name is used in a way that cannot be followed")
    for use in filter(_is_whole_test, reversed(uses)):
        condition = condition[: use.start()] + _widened(use, subject, old, new) + condition[use.end() :]
    return condition


def names_compared(condition: str) -> set[str]:
    """The names of agents, task types and connections that a condition picks out."""
    tests = (one for one in NAME_TEST.finditer(condition) if _is_whole_test(one) and not one["method"])
    return {name for one in tests for name in _texts(one["left"] or one["right"] or one["listed"])}


def _subject_of(use: re.Match[str]) -> str:
    return Subject.CONNECTION if (use["subject"] or "").startswith("args") else use["subject"]


def _is_whole_test(use: re.Match[str]) -> bool:
    """Whether it compares the subject with fixed text alone, unlike `agent == "night-" + requester`."""
    before, after = use.string[: use.start()].rstrip(), use.string[use.end() :].lstrip()
    is_test = any(use[part] for part in ("left", "right", "listed", "method"))
    return is_test and not before.endswith(("+", ".")) and not after.startswith(("+", ".", "[", '"', "'"))


def _widened(test: re.Match[str], subject: Subject, old: str, new: str) -> str:
    is_negated = "!=" in (test["before"], test["after"])
    picks_old, picks_new = (holds(test[0], _naming(subject, name)) != is_negated for name in (old, new))
    if picks_old == picks_new:
        return test[0]
    if picks_new:
        raise ValueError("it already picks out the new name")
    quoted = json.dumps(new, ensure_ascii=False)
    if test["method"]:
        return f"({test[0]} || {test['subject']} == {quoted})"
    listed = f"{test['subject']} in [{(test['left'] or test['right'] or test['listed']).strip()}, {quoted}]"
    return f"!({listed})" if is_negated else listed


def _naming(subject: Subject, name: str) -> Variables:
    return Variables({"args": {"connection": name}} if subject == Subject.CONNECTION else {subject.value: name})


def _texts(code: str) -> Iterator[str]:
    for literal in re.findall(TEXT, code):
        with suppress(ValueError):  # a quotation mark in a comment
            yield Variables({}).evaluate(compiled(literal))


def _resemblance(text: str, name: str) -> list[bool]:
    found = [text == name, text in name, name in text, name.startswith(text), name.endswith(text)]
    with suppress(Exception):  # it is no regular expression
        found.append(holds("name.matches(text)", Variables({"name": name, "text": text})))
    return found


def _require_known_names(program: Program) -> None:
    """Refuses a misspelt name, which would otherwise only show once a call arrives, or never."""
    mentions = list(MENTION.finditer(program.source))

    def named(*groups: str) -> set[str]:
        return {mention[group] for mention in mentions for group in groups if mention[group]}

    functions = (name for name in program.functions if name[0].isalpha())  # the others are operators
    _require(set(program.variables) - named("bound") - TYPES, VARIABLES, _("There is no variable named %(name)s."))
    _require(functions, FUNCTIONS, _("There is no function named %(name)s."))
    _require(named("fact", "key"), [*Facts().as_json(), *WIDTH_FACTS], _("There is no fact named %(name)s."))
    _require(named("kind", "gravest"), set(Kind), _("There is no kind named %(name)s."))
    _require(named("flag"), set(Flag), _("There is no flag named %(name)s."))
    _require(named("source"), {"targets", "args"}, _("“sources” has nothing named %(name)s."))
    _require(_compared(program.source, "extents"), set(Extent), _("“facts.undo” is never %(name)s."))
    _require(_compared(program.source, "origins"), set(Origin), _("There is no origin named %(name)s."))
    _require(_compared(program.source, "concerns"), ConcernKind.values, _("There is no concern named %(name)s."))


def _compared(condition: str, listing: str) -> set[str]:
    """The texts that are compared with one of `LISTS` or its items, as in `concerns.exists(one, one == "repeat")`."""
    code = re.sub(rf"({TEXT})|//[^\n]*", r"\1", condition)
    found = _texts_beside(rf"(?:{LISTS[listing]})(?:\s*\[\s*\d+\s*\])?", code)
    for loop in re.finditer(rf"(?<![\w.]){LISTS[listing]}\s*\.\s*\w+\s*\(\s*(\w+)\s*,", code):
        found |= _texts_beside(loop[1], _up_to_closing(code[loop.end() :]))
    return found


def _texts_beside(subject: str, code: str) -> set[str]:
    fixed, test = rf"{TEXT}|\[(?>(?:\s*{TEXT}\s*,?)*)\s*\]", r"\s*(?:[=!]=|\bin\b)\s*"
    before = rf"(?P<before>{fixed}){test}{subject}(?![\w.\[])"
    after = rf"(?<![\w.]){subject}(?:{test}|\s*\.\s*contains\s*\(\s*)(?P<after>{fixed})"
    tests = [one for one in re.finditer(rf"{before}|{after}|{TEXT}", code) if not _is_of_keys(one[0])]
    return {text for one in tests for text in _texts(one["before"] or one["after"] or "")}


def _is_of_keys(test: str) -> bool:
    """Whether it is like `"to" in sources.args`, which names an argument."""
    return bool(re.search(r"\bsources\s*\.\s*args$", test))


def _up_to_closing(code: str) -> str:
    depth = 0
    for mark in re.finditer(rf"{TEXT}|[()]", code):
        if (depth := depth + (mark[0] == "(") - (mark[0] == ")")) < 0:
            return code[: mark.start()]
    return code


def _require(names: Iterable[str], known: Collection[str], words: str) -> None:
    if unknown := sorted(set(names) - set(known)):
        choices = get_close_matches(unknown[0], known, n=1) or sorted(known)
        hint = _("Did you mean %(choices)s?") % {"choices": ", ".join(choices)}
        raise ValidationError(f"{words % {'name': unknown[0]}} {hint}")
