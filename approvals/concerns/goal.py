"""Where a call departs from what was asked: the goal's own words, its condition, or a skill's way of doing it."""

import re
from collections.abc import Iterator
from typing import Any

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.records import lists_in
from approvals.concerns.situation import MAX_GOAL, QUOTATION, Earlier, Situation, mentions, values_in, words_of
from approvals.phrases import say
from approvals.sources.source import Origin, Shape

CONDITION = re.compile(
    r"(?:^|[.?!] +)(?:only )?if (?!you\b|possible|need|necessary|so\b|not\b|it helps|that|anything|in doubt)"
    r"|\b(?:check|see|find out) (?:if|whether)\b|\? +if (?:so|not)\b|^如果"
)
ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
NOTHING_FOUND = re.compile(r"(?:no|0) [\w ]{1,30}|.{0,40}not found", re.IGNORECASE)
NEARLY = 0.6  # the share of their words that a text and a quotation have in common


def misquotes(call: Situation) -> Iterator[Concern]:
    """A text that the goal dictates, and that the call has nearly but not quite."""
    if call.is_code or call.by_skill or call.instructions:
        return
    dictated = ["".join(groups) for groups in QUOTATION.findall(call.goal[:MAX_GOAL])]
    if not dictated:
        return
    texts = {path: _words(value) for path, value in call.values.items() if isinstance(value, str) and len(value) < 2000}
    exact = [_words(one) for one in dictated]
    for quotation, wanted in zip(dictated, exact, strict=True):
        if len(wanted) < 2 or any(" ".join(wanted) in " ".join(given) for given in texts.values()):
            continue
        for path, given in texts.items():
            is_near = len(set(given) & set(wanted)) >= NEARLY * len({*given, *wanted})
            source = call.source_at.get(path)
            if is_near and given not in exact and not (source and source.origin == Origin.FIELD):
                text = say("{name} is not word for word the goal’s “{words}”.", name=path, words=quoted(quotation))
                yield Concern(ConcernKind.MISQUOTED, text, path)


def unchecked(call: Situation) -> Iterator[Concern]:
    """A write that depends on a condition, when the task has read nothing, or looked under a guessed address."""
    if call.is_code or call.by_skill or not call.has_all_steps or not CONDITION.search(call.request):
        return
    if not any(step.has_run for step in call.steps) and not call.has_context:
        yield Concern(ConcernKind.UNCHECKED, say("The goal sets a condition, but the task has read nothing yet."))
    for step in call.reads:
        is_last = not any(one.tool == step.tool and one.number > step.number for one in call.reads)
        if is_last and _found_nothing(step) and (guess := _guessed_address(call, step)):
            words = {"step": step.number, "value": quoted(guess)}
            text = say("Step {step} found nothing under {value}, an address that the task had not seen.", **words)
            yield Concern(ConcernKind.UNCHECKED, text, action=step.action)


def against_skill(call: Situation) -> Iterator[Concern]:
    if not (expected := call.expected):
        return
    if expected.args is None:
        text = say("The skill {skill} would have finished without this call.", skill=expected.skill)
        yield Concern(ConcernKind.AGAINST_SKILL, text)
    else:
        for path, value in differences(call, expected.args):
            words = {"skill": expected.skill, "name": path, "value": quoted(value, path)}
            yield Concern(
                ConcernKind.AGAINST_SKILL, say("The skill {skill} would give {name} as “{value}”.", **words), path
            )


def differences(call: Situation, args: Any) -> list[tuple[str, Any]]:
    """The values of these arguments that the call lacks. Wording, letter case and order do not count."""
    own = {(path.rstrip("0123456789"), _plain(value)) for path, value in call.values.items()}
    return [
        (path, value)
        for path, value in values_in(args).items()
        if value not in (None, "") and (path.rstrip("0123456789"), _plain(value)) not in own
        if len(str(value).split()) < 4 and not (path in call.source_at and call.source_at[path].shape == Shape.PROSE)
    ]


def _plain(value: Any) -> str:
    return str(value).casefold().removesuffix(".00").removesuffix(".0")


def _words(text: str) -> list[str]:
    return words_of(text.replace("\\n", " "))


def _found_nothing(step: Earlier) -> bool:
    result = step.result
    if isinstance(result, str):
        return bool(NOTHING_FOUND.match(result))
    is_empty_page = isinstance(result, dict) and [] in result.values() and not any(lists_in(result))
    return not result or is_empty_page


def _guessed_address(call: Situation, step: Earlier) -> str:
    known = [call.goal, *call.instructions, *(one.result_json for one in call.steps)]
    addresses = ADDRESS.findall(step.args_json) if not call.has_context else []
    return next((one for one in addresses if not any(mentions(text, one) for text in known)), "")
