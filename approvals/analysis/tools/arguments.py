"""Looks through a tool's arguments for queries, commands, operations, files and recipients."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from approvals.analysis.facts import NOTHING, SECRET, Call, Facts, Flag, Kind, combined, unknown
from approvals.analysis.limits import MAX_CHARACTERS, MAX_DEPTH, MAX_TEXT, MAX_VALUES, TooLargeError
from approvals.analysis.names import change_named, names_a_secret, words
from approvals.analysis.places import file_read, file_written
from approvals.analysis.powershell import analyse_powershell
from approvals.analysis.shell import analyse_shell
from approvals.analysis.tables import inverted, listed, pattern
from approvals.analysis.tools.exposure import (
    delivered,
    exposed_by_search,
    exposed_by_switch,
    exposed_by_text,
    picks_files,
    sent_along,
    url_facts,
)
from approvals.analysis.tools.queries import (
    Use,
    looks_like_a_program,
    pipes_into_a_command,
    program_facts,
    sql_facts,
    text_facts,
    use_of,
)
from approvals.analysis.tools.wording import Name


@dataclass
class Evidence:
    use: Use
    texts: list[tuple[str, str]] = field(default_factory=list)  # by key, those not yet understood as code
    switches: list[str] = field(default_factory=list)  # those that are on
    parts: list[Facts] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)  # what the call acts on, if it turns out to act
    code_size: int = 0
    has_code: bool = False  # an argument was understood as a query or a command
    operations: list[Name] = field(default_factory=list)  # chosen by an argument, as in action="list"

    @property
    def facts(self) -> Facts:
        return combined(self.parts)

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
    evidence = Evidence(use_of(call, name))
    for key, value in values:
        if (value is True or value in ("true", "True")) and key not in listed("tools", "harmless_switches"):
            evidence.switches.append(key)
            evidence.parts.append(_switch(key))
        elif isinstance(value, str) and value.strip():
            evidence.parts.append(_text(key, value, call, name, evidence))
        if _is_subject(key) and type(value) in (str, int):
            evidence.subjects.append(str(value)[:200])
    if evidence.has_code:
        evidence.parts += [unknown(key) for key in listed("tools", "beside_code") if call.args.get(key)]
    return evidence


def read_further(call: Call, name: Name, evidence: Evidence) -> None:
    """For a tool that would pass as a read: any argument may hold a program, an address or the name of a secret."""
    if sum(len(text) for _, text in evidence.texts) > MAX_TEXT:
        raise TooLargeError
    evidence.parts += map(exposed_by_switch, evidence.switches)
    evidence.parts += [judge(evidence.texts, name) for judge in (sent_along, delivered, exposed_by_search)]
    has_query = evidence.has_code or any(_meaning(key) == "query" for key, _ in evidence.texts)
    for key, text in evidence.texts:
        is_sought = _meaning(key) == "query" or (name.searches and bool(listed("tools", "sought") & {*key.split("_")}))
        evidence.parts.append(exposed_by_text(key, text, call, is_sought=is_sought and not picks_files(key)))
        evidence.parts.append(_possible_program(key, text, call, name, evidence, has_query))
    if evidence.use is Use.RUNS:
        documents = {key: value for key, value in call.args.items() if isinstance(value, Mapping)}
        commands = (key for key in documents if _meaning(key) in ("query", "shell"))
        evidence.parts += [text_facts(key, json.dumps(documents[key], default=str), Use.RUNS) for key in commands]


def _possible_program(key: str, text: str, call: Call, name: Name, evidence: Evidence, has_query: bool) -> Facts:
    """Text that was not understood as code. A tool that runs queries may take one under any name."""
    use, is_query = evidence.use, _meaning(key) == "query"
    if use is Use.SEARCHES and (name.searches or not looks_like_a_program(text)):
        return unknown(key) if is_query and pipes_into_a_command(text) else NOTHING
    if is_query and use is not Use.SEARCHES:
        return text_facts(key, text, use)
    if key in listed("tools", "prose_keys"):
        return NOTHING
    may_run = use is Use.RUNS and not _is_a_setting(key)
    if looks_like_a_program(text) or (may_run and name.is_bare and not has_query and text in call.args.values()):
        evidence.count_code(text)
        return program_facts(text, call, name) or text_facts(key, text, Use.RUNS)
    is_text = " " in text or key in listed("tools", "carriers")
    return text_facts(key, text, Use.UNCLEAR) if may_run and is_text else NOTHING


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


def _meaning(key: str) -> str:
    """By the whole of an argument's name, or else by a word in it, as in `gremlin_query`."""
    if meaning := inverted("tools", "arguments").get(key):
        return meaning
    return "query" if pattern("tools", "query_keys").search(key) and not _is_a_setting(key) else ""


def _text(key: str, text: str, call: Call, name: Name, evidence: Evidence) -> Facts:
    if key == "operator":
        return Facts.of(Kind.WRITE) if text in listed("tools", "writing_operators") else NOTHING
    meaning = _meaning(key)
    if code := _code(meaning, text, call, name, evidence):
        return code
    if meaning != "output":
        evidence.texts.append((key, text))
    match meaning:
        case "shell" | "operation":
            return _operation(key, text, evidence)
        case "path":
            return Facts.of(paths=[text[:200]]) if name.change else file_read(text[-1000:])
        case "output":
            return file_written(text[:200])
        case "url":
            return url_facts(key, text, call)
        case "table":
            return Facts.of(tables=[text[:200]]) | (SECRET if names_a_secret(text) and not name.change else NOTHING)
    return NOTHING


def _code(meaning: str, text: str, call: Call, name: Name, evidence: Evidence) -> Facts | None:
    """What an argument does as a query or a command, if it is understood as one."""
    may_be_sql = not name.searches and (meaning == "shell" or (name.speaks_sql and name.only_runs))
    if meaning == "sql" or (may_be_sql and pattern("tools", "sql_shape").match(text[:MAX_CHARACTERS])):
        evidence.count_code(text)
        evidence.has_code = True
        return sql_facts(text, call, name)
    if meaning == "shell" and (name.only_runs or " " in text.strip()):
        evidence.count_code(text)
        evidence.has_code = True
        return analyse_powershell(text) if name.speaks_powershell else analyse_shell(text)
    if meaning == "query" and evidence.use is not Use.SEARCHES:
        evidence.count_code(text)
        facts = program_facts(text, call, name)
        evidence.has_code |= bool(facts)
        return facts
    return None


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


def _is_a_setting(key: str) -> bool:
    """An argument such as `database` or `query_id`, which says where or how a query runs."""
    return key.rpartition("_")[2] in listed("tools", "settings")


def _is_subject(key: str) -> bool:
    return (
        key.endswith(("_id", "_ids"))
        or key in listed("tools", "subjects")
        or inverted("tools", "arguments").get(key) in ("path", "table")
    )
