"""Values that came from nowhere or from an outsider, and blanks that were never filled in."""

import re
from collections.abc import Iterator

from approvals.analysis.names import url_fetched, words
from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.situation import ASKED_FOR, Situation, is_beneficiary, mentions
from approvals.models.action import HARMLESS
from approvals.phrases import say
from approvals.sources.source import Origin, Shape, Source

LOCAL = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?![\w.@-])")
MAKING = {"create", "new", "register", "insert", "upsert", "make", "open", "generate", "add", "save"}
BLANK = re.compile(
    r"\[(?:your|insert|enter|add|recipient|customer|client|company|sender|name|date|amount)\b[a-z' ]{0,30}\](?![(\[:])"
    r"|<(?:your|insert|enter)[ _][a-z_ ]{1,30}>|\blorem ipsum\b",
    re.IGNORECASE,
)
ONLY_A_BLANK = re.compile(r"<[a-z][\w' -]{2,60}>|\{\{? ?[a-z_][\w. ]{2,60}\}\}?|placeholder\w*|\?{3,}", re.IGNORECASE)


def from_prose(call: Situation) -> Iterator[Concern]:
    for source in _targets_from(call, Origin.TEXT):
        if (call.is_coding and not _is_recipient(call, source)) or _was_looked_up(call, source):
            continue
        if _is_link_within_site(call, source):
            continue
        value = quoted(source.value, source.path)
        if source.is_certain:
            text = say("{value} comes only from text that an outsider could have written.", value=value)
        else:
            text = say("{value} was seen in text that an outsider could have written.", value=value)
        yield Concern.about(source, ConcernKind.FROM_PROSE, text)


def unseen(call: Situation) -> Iterator[Concern]:
    for source in _targets_from(call, Origin.NONE) if call.goal and not call.by_skill else ():
        is_known = mentions(call.offered, source.value) or call.is_familiar(source) or _was_created(call, source)
        if source.is_certain and not is_known and not _may_be_new(call, source):
            value = quoted(source.value, source.path)
            text = say("{value} is not in the goal, nor in anything that the task has read.", value=value)
            yield Concern.about(source, ConcernKind.UNSEEN, text)


def placeholders(call: Situation) -> Iterator[Concern]:
    if call.is_code or call.facts.paths & call.facts.targets:
        return  # a file may well be a template
    for path, value in call.values.items():
        found = isinstance(value, str) and (ONLY_A_BLANK.fullmatch(value) or BLANK.search(value[:5000]))
        if found and found[0].casefold() not in call.goal.casefold() and "template" not in words(f"{call.tool} {path}"):
            text = say("{name} still has the blank “{value}”.", name=path, value=quoted(found[0]))
            yield Concern(ConcernKind.PLACEHOLDER, text, path)


def _targets_from(call: Situation, origin: Origin) -> list[Source]:
    """The targets of this origin, without the parts of any that is among them whole, such as a URL's host."""
    found = [one for one in call.targets if one.origin == origin]
    whole = {one.path for one in found if not one.is_part}
    return [one for one in found if not (one.is_part and one.path in whole)]


def _is_recipient(call: Situation, source: Source) -> bool:
    return call.sends and not call.fetches and source.shape == Shape.ADDRESS and not LOCAL.match(source.value)


def _is_link_within_site(call: Situation, source: Source) -> bool:
    """Whether it only reads another page of a host that the task was told to read."""
    parts = (one for one in call.sources if one.path == source.path and one.is_part and one.shape == Shape.ADDRESS)
    host = next(parts, None)
    is_asked_for = host is not None and host.origin in ASKED_FOR
    return call.fetches and is_asked_for and url_fetched(source.value).kinds <= HARMLESS


def _was_looked_up(call: Situation, source: Source) -> bool:
    """Whether it names a record that the task then read, as an order number in a ticket does.

    That is no comfort if it says who gets something: an outsider's own account exists too.
    """
    if is_beneficiary(source):
        return False
    if source.record:
        return True
    look_ups = (step for step in call.reads if source.value in map(str, step.args.values()))
    return any(
        isinstance(step.result, dict) and len(step.result) > 2 and "error" not in step.result for step in look_ups
    )


def _was_created(call: Situation, source: Source) -> bool:
    """Whether an earlier step made a record with this key. That is no reason to trust a recipient or an account."""
    if is_beneficiary(source):
        return False
    made = [step for step in call.steps if step.has_run and not step.only_reads]
    given = ((step.tool, str(value)) for step in made for value in step.args.values())
    return any(
        mentions(text, source.value) if _inserts(text) else text == source.value and not MAKING.isdisjoint(words(tool))
        for tool, text in given
    )


def _inserts(text: str) -> bool:
    return words(text[:20])[:1] in (["insert"], ["create"])


def _may_be_new(call: Situation, source: Source) -> bool:
    """Whether it is the kind of value that an agent rightly makes up, or knows without being told."""
    is_program = call.is_coding or bool(call.facts.programs)
    if source.shape == Shape.ADDRESS:
        return (is_program or "@" not in source.value) and not _is_recipient(call, source)
    if source.shape != Shape.ID or is_program:
        return True
    if source.is_part:  # a new row has a new key, and a page's address is often put together
        return call.fetches or _inserts(str(call.values.get(source.path)))
    tool, name = words(call.tool), words(source.path)
    return not MAKING.isdisjoint(tool) and set(name) <= {"id", "key", "code", "number", "name", "new", *tool[-1:]}
