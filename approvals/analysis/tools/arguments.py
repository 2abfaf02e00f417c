"""Looks through a tool's arguments for queries, commands, operations, files and recipients."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from approvals.analysis.facts import NOTHING, Call, Facts, Flag, Kind, combined, unknown
from approvals.analysis.limits import MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES, TooLargeError
from approvals.analysis.places import file_read, file_written, host_contacted
from approvals.analysis.shell import analyse_shell
from approvals.analysis.sql import analyse_sql
from approvals.analysis.tables import inverted, listed, pattern
from approvals.analysis.tools.wording import Name, change_named, words

ADDRESS = re.compile(r"https?://|[\w-]+(?:\.[\w-]+)+(?:[:/?]|$)", re.IGNORECASE)
DIALECTS = ("postgres", "postgresql", "mysql", "mariadb", "sqlite")


@dataclass
class Evidence:
    parts: list[Facts] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)  # what the call acts on, if it turns out to act
    code_size: int = 0
    operations: list[Name] = field(default_factory=list)  # chosen by an argument, as in action="list"

    @property
    def facts(self) -> Facts:
        return combined(self.parts)

    @property
    def has_code(self) -> bool:
        return self.code_size > 0

    @property
    def selects_a_read(self) -> bool:
        return bool(self.operations) and all(operation.reads for operation in self.operations)

    def count_code(self, text: str) -> None:
        self.code_size += len(text) + 100  # so that very many short queries also reach the limit
        if self.code_size > MAX_CHARACTERS:
            raise TooLargeError


def read_arguments(call: Call, name: Name) -> Evidence:
    values = list(islice(_values("", _with_whole_command(call.args), 0), MAX_VALUES + 1))
    if len(values) > MAX_VALUES:
        raise TooLargeError
    evidence = Evidence()
    for key, value in values:
        if isinstance(value, str) and value:
            evidence.parts.append(_text(key, value, call, name, evidence))
        elif value is True and key not in listed("tools", "harmless_switches"):
            evidence.parts.append(_switch(key))
        if _is_subject(key) and type(value) in (str, int):
            evidence.subjects.append(str(value)[:200])
    if evidence.has_code:
        evidence.parts += [unknown(key) for key in listed("tools", "beside_code") if call.args.get(key)]
    return evidence


def _with_whole_command(args: Mapping[str, Any]) -> Mapping[str, Any]:
    """Joins `{"command": ["git", "push"]}` and `{"command": "git", "args": ["push"]}` into one line."""
    key = next((key for key in ("command", "cmd", "argv") if key in args), None)
    if key is None:
        return args
    parts = [args[key], *(args[extra] for extra in ("args", "arguments", "flags") if args.get(extra))]
    line = " ".join(shlex.join(map(str, part)) if isinstance(part, list) else str(part) for part in parts)
    return args if isinstance(args[key], Mapping) else {**args, key: line}


def _values(key: str, value: object, depth: int) -> Iterator[tuple[str, object]]:
    if depth > MAX_DEPTH:
        raise TooLargeError
    if isinstance(value, Mapping):
        for inner, item in value.items():
            spelling = "_".join(words(str(inner)[:100]))
            yield "operator", inner
            yield from _values(spelling, item, depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _values(key, item, depth + 1)
    else:
        yield key, value


def _text(key: str, text: str, call: Call, name: Name, evidence: Evidence) -> Facts:
    meaning = inverted("tools", "arguments").get(key, "")
    if key == "operator":
        return Facts.of(Kind.WRITE) if text in listed("tools", "writing_operators") else NOTHING
    if _is_sql(meaning, text, name):
        evidence.count_code(text)
        dialect = call.args.get("dialect") or next(
            (word for word in name.server + name.words if word in DIALECTS), None
        )
        return analyse_sql(text, str(dialect) if dialect else None)
    match meaning:
        case "shell" if name.only_runs or " " in text.strip():
            evidence.count_code(text)
            return analyse_shell(text)
        case "shell" | "operation":
            return _operation(key, text, evidence)
        case "query" if not name.searches:
            return Facts.of(Kind.WRITE) if pattern("tools", "changing_query").search(text[:MAX_CHARACTERS]) else NOTHING
        case "path":
            return Facts.of(paths=[text[:200]]) if name.change else file_read(text[:1000])
        case "output":
            return file_written(text[:200])
        case "url":
            return _url(text[:2000], call)
        case "table":
            return Facts.of(tables=[text[:200]])
    return NOTHING


def _is_sql(meaning: str, text: str, name: Name) -> bool:
    if meaning == "sql" or (meaning == "query" and name.speaks_sql and name.only_runs):
        return True
    is_code = meaning in ("query", "shell") or (name.speaks_sql and name.only_runs)
    return is_code and not name.searches and bool(pattern("tools", "sql_shape").match(text[:MAX_CHARACTERS]))


def _operation(key: str, text: str, evidence: Evidence) -> Facts:
    operation = Name(tuple(words(text[:100])))
    if key.endswith("method") and text.upper() in ("POST", "PUT", "PATCH"):
        return Facts.of(Kind.SEND)
    if operation.change:
        return Facts.of(operation.change)
    if key != "mode":
        evidence.operations.append(operation)
    return NOTHING


def _switch(key: str) -> Facts:
    """An argument such as delete_after=true or mark_as_read=true."""
    first = key.removeprefix("auto_").partition("_")[0]
    if first in ("force", "recursive"):
        return Facts.of(flags=[Flag.FORCED if first == "force" else Flag.RECURSIVE])
    kind = change_named(first) if first not in listed("tools", "mostly_nouns") else None
    return Facts.of(kind) if kind else NOTHING


def _url(url: str, call: Call) -> Facts:
    if url.startswith("file:"):
        return file_read(url.removeprefix("file:"))
    if not ADDRESS.match(url):
        return NOTHING
    facts = host_contacted(url)
    # Unlike curl's, this tool's request is not known, and an address can itself carry data out.
    return facts if call.annotations.get("readOnlyHint") is True else facts | Facts.of(Kind.SEND, targets=facts.hosts)


def _is_subject(key: str) -> bool:
    return (
        key.endswith(("_id", "_ids"))
        or key in listed("tools", "subjects")
        or inverted("tools", "arguments").get(key) in ("path", "table")
    )
