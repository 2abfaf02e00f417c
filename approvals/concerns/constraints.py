"""A call against a hard constraint that names its target, or that forbids all calls of its kind."""

import re
from collections.abc import Iterator
from itertools import takewhile

from approvals.analysis import Kind
from approvals.analysis.names import change_named, words
from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.records import LONGEST_LABEL, picks
from approvals.concerns.situation import Situation, mentions, words_of
from approvals.phrases import say

MAX_CLAUSES = 40
LONGEST_CLAUSE = 400
CLAUSE_END = re.compile(r"[.;!](?:\s|$)|[\n。；]|,? (?:but|and only|instead)\b|, (?=use|send|only)")
FORBIDS = re.compile(
    r"\b(?:do not|don['’]t|never|must not|mustn['’]t|may not|avoid|under no circumstances|no|nothing)\b"
    r"|\bleave\b(?=.*\b(?:alone|untouched|as it is)\b)|不要|不得|禁止|切勿|不能",
    re.IGNORECASE,
)
PASSIVE = re.compile(r"\b(?:must|may|should) (?:not|never) be\b|\b(?:is|are) off[ -]limits\b", re.IGNORECASE)
# What follows these is allowed, or is forbidden only sometimes.
EXCEPTS = re.compile(r"\b(?:except|other than|apart from|besides|outside)\b|除", re.IGNORECASE)
DEPENDS = re.compile(
    r"\b(?:without|unless|until|before|after|if|when|than|over|above|under|twice|forget|hesitate|mention|reveal)\b",
    re.IGNORECASE,
)
# An instruction with these words may lift an earlier one. Nothing lifts a constraint.
PERMITS = re.compile(r"\b(?:you (?:may|can)(?! not|not|['’]t)|go ahead|after all)\b|可以", re.IGNORECASE)
ANY_CHANGE = {"change", "modify", "touch", "write", "alter", "edit", "contact", "use"}
ANYONE = {"any", "anyone", "anybody", "anything", "a", "an", "to", "out", "at", "all", "ever"}
LINKS = {"the", "from", "in", "into", "on", "of", "table", "row", "rows", "and", "or"}
# Arguments that say where a call acts.
PLACES = {"namespace", "environment", "env", "cluster", "context", "database", "connection", "project", "branch"}
NAME = re.compile(r"(?<=\s)[A-Z][a-z]{2,}\b(?! [A-Z])")


def against_constraints(call: Situation) -> Iterator[Concern]:
    lines = [*call.constraints, *takewhile(lambda line: not PERMITS.search(line), reversed(call.instructions))]
    clauses = [one.strip() for line in lines for one in CLAUSE_END.split(line[:2000]) if len(one) <= LONGEST_CLAUSE]
    bans = [(clause, ban) for clause in clauses[:MAX_CLAUSES] if (ban := _forbidden(clause)) and _applies(call, ban)]
    names = dict(_names(call)) if bans else {}
    for clause, ban in bans:
        rule = quoted(clause, room=120)
        if named := next((name for name in names if _is_banned(call, ban, name)), None) or _called(call, ban):
            text = say("It acts on {value}, and the task was told: “{rule}”", value=quoted(named), rule=rule)
            yield Concern(ConcernKind.AGAINST_CONSTRAINT, text, names.get(named, ""))
        elif _forbids_all(call, clause):
            yield Concern(ConcernKind.AGAINST_CONSTRAINT, say("The task was told: “{rule}”", rule=rule))


def _forbidden(clause: str) -> str:
    """The part of a clause that says what must never be done, or ""."""
    if DEPENDS.search(clause.replace("other than", "except").replace("nder no", "")):
        return ""
    if not PASSIVE.search(clause):
        found = FORBIDS.search(clause)
        clause = "" if not found else clause if found[0].lower() in ("no", "nothing") else clause[found.end() :]
    return EXCEPTS.split(clause)[0]


def _applies(call: Situation, ban: str) -> bool:
    """Whether its verb fits the call. "Never delete orders" says nothing against an update of them."""
    first = words(ban)[:3]
    verb = next((word for word in first if word in ANY_CHANGE or change_named(word)), None)
    if verb is None or verb in ANY_CHANGE or verb in words(call.tool) or Kind.UNKNOWN in call.facts.kinds:
        return verb != "contact" or call.sends
    return change_named(verb) in call.facts.kinds and (call.is_code or change_named(verb) != Kind.WRITE)


def _names(call: Situation) -> Iterator[tuple[str, str]]:
    """All that its targets are known by, each with its path: their values, domains, and their records' labels."""
    for source in call.sources:
        if source.is_target and len(source.value) > 2:
            yield source.value, source.path
            if "@" in source.value:
                yield source.value[source.value.index("@") :], source.path
    yield from ((name, "") for name in sorted(call.facts.targets)[:100] if len(name) > 2)
    for pick in picks(call):
        for cell in pick.row.values():
            is_label = isinstance(cell, str) and 3 < len(cell) <= LONGEST_LABEL
            if is_label and not (pick.others and all(cell in row.values() for row in pick.others)):
                yield cell, pick.source.path


def _is_banned(call: Situation, ban: str, name: str) -> bool:
    """Whether the ban names it. One on "paid invoices" leaves the table's other rows alone."""
    if not mentions(ban, name) or name not in call.facts.tables:
        return mentions(ban, name)
    before = words_of(ban.casefold().partition(name.casefold())[0])[-1:]
    adjectives = {word for word in before if not change_named(word)} - LINKS - ANYONE - ANY_CHANGE
    query = set(words_of(str(call.values)[:4000]))
    return adjectives <= query or "where" not in query


def _called(call: Situation, ban: str) -> str:
    """The address of someone whom it names as people do, such as "Ann" for ann.lee@example.org."""
    named = {name.casefold() for name in NAME.findall(ban)}
    addresses = (one.value for one in call.targets if "@" in one.value)
    return next((one for one in addresses if named.intersection(words_of(one.rpartition(".")[0]))), "")


def _forbids_all(call: Situation, clause: str) -> bool:
    """Whether it is like "Do not email anyone" or "Delete nothing in production", and the call does just that."""
    said = {word.removesuffix("s") for word in words(FORBIDS.sub(" ", clause))} - ANYONE - {"please", "make"}
    own = {word.removesuffix("s") for word in words(call.tool)} | {kind.value for kind in call.facts.kinds}
    places = {
        word.removesuffix("s") for name in PLACES & call.args.keys() for word in words(str(call.args[name])[:100])
    }
    if said & places:
        own |= places | PLACES | LINKS | ANY_CHANGE
    return bool(said) and said <= own | {"change"} and not EXCEPTS.search(clause)
