"""What a program does itself, apart from any command that it runs, and what a redirect does."""

import re

from approvals.analysis.facts import CHANGES, NOTHING, Facts, Flag, Kind, combined, unknown
from approvals.analysis.places import file_read, file_written
from approvals.analysis.shell.arguments import Arguments
from approvals.analysis.shell.roles import DYNAMIC, role_facts
from approvals.analysis.shell.words import Word

KINDS = {kind.value: kind for kind in Kind}
FLAGS = {flag.value: flag for flag in Flag if flag is not Flag.SWEEPING}  # which a dry run does not carry
TARGET_ROLES = {"text", "path", "file", "remote_path", "changed", "resource", "destination", "refspec"}
DESCRIPTOR = re.compile(r"\d+-?|-")


def own_facts(name: str, found: Arguments) -> Facts:
    only_lists = "read" in found.effects
    kinds = {KINDS[effect] for effect in found.effects if effect in KINDS} or {found.program.kind}
    kinds |= set() if only_lists else {found.program.kind}
    flags = found.program.flag_set | {FLAGS[effect] for effect in found.effects if effect in FLAGS}
    operands = [(role, word) for role, word in found.operands if not (only_lists and role == "changed")]
    parts = [role_facts(role, word, found.name) for role, word in operands]
    if found.unrecognised or Kind.UNKNOWN in kinds:
        parts.append(unknown(*found.unrecognised or [found.name]))
    if kinds & CHANGES:
        hosts = [host for part in parts for host in part.hosts] if Kind.SEND in kinds else []
        parts.append(Facts.of(targets=[*(word.text for word in target_words(found)), *hosts]))
    return combined([Facts(frozenset(kinds), flags, programs=frozenset([name])), *parts])


def target_words(found: Arguments) -> list[Word]:
    words = [word for role, word in found.operands if role in TARGET_ROLES and word.text not in "()!,"]
    return {"all": words, "last": words[-1:], "rest": words[1:]}[found.program.target]


def redirect_facts(operator: str, target: Word) -> Facts:
    operator = operator.lstrip("0123456789")
    if operator.startswith("<<") or (operator.endswith("&") and DESCRIPTOR.fullmatch(target.text)):
        return NOTHING
    if operator != "<":
        return file_written(target.text)
    # The shell opens a connection for /dev/tcp/…, so the start of the name must be known.
    may_connect = target.wild or (target.dynamic and target.text.startswith("/dev"))
    return file_read(target.text) | (DYNAMIC if may_connect else NOTHING)
