"""The servers that an mcp.json names."""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.server import CREDENTIAL_NAME, Server, read_entry

MAX_BYTES = 1024 * 1024
VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^{}]*))?\}")


@dataclass
class Config:
    """A bad entry is a problem, and leaves the others working."""

    servers: list[Server] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    with_variables: set[str] = field(default_factory=set)  # the servers whose entries read this process's environment


def read_file(path: Path) -> Config:
    config = Config()
    try:
        entries = _entries(_parse(path))
    except ToolError as error:
        return Config(problems=[f"{path} {error}."])
    for name, entry in entries.items():
        try:
            if _is_enabled(entry):
                config.servers.append(_expand_entry(name, entry))
                if VARIABLE.search(str(entry)):
                    config.with_variables.add(name)
        except ToolError as error:
            config.problems.append(f"The MCP server {name} in {path} is not valid: {error}.")
    return config


def _parse(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ToolError("is larger than 1 MB")
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
        return json.loads(text.rstrip() or "{}", object_pairs_hook=_without_repeats)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ToolError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ToolError("is in an unknown encoding; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ToolError(f"is not valid JSON at line {error.lineno}, column {error.colno}: {_fault(error)}") from None
    except (RecursionError, ValueError):
        raise ToolError("is nested too deeply, or has too long a number") from None


def _fault(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "remove the comma before this bracket"
    if rest.startswith(("“", "”", "'")):
        return "use straight double quotes"
    if rest.startswith("```"):
        return "remove the Markdown fence"
    if "escape" in error.msg:
        return "write each backslash twice"
    return error.msg.removesuffix(" at")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise ToolError(f"has {repeated[0]} twice in one object")
    return dict(pairs)


def _entries(document: Any) -> dict[str, Any]:
    match document:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            return entries
        case dict() if not document:
            return {}
    raise ToolError('must have the form {"mcpServers": {"NAME": {"command": …}}}')


def _is_enabled(entry: Any) -> bool:
    if not isinstance(entry, dict):
        raise ToolError("it must be an object with a command or a url")
    if not isinstance(disabled := entry.get("disabled") or False, bool):
        raise ToolError("disabled must be true or false, without quotes")
    return not disabled


def _expand_entry(name: str, entry: dict[str, Any]) -> Server:
    secrets = set()

    def substitute(match: re.Match[str]) -> str:
        variable, default = match.groups()
        if (value := os.environ.get(variable) or default) is None:
            raise ToolError(f"the environment variable {variable} is not set")
        if CREDENTIAL_NAME.search(variable):
            secrets.add(value)
        return value

    def expand(value: Any) -> Any:
        return VARIABLE.sub(substitute, value) if isinstance(value, str) else value

    def expand_each(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: expand(item) for key, item in value.items()}
        return [expand(item) for item in value] if isinstance(value, list) else expand(value)

    expanded = {key: expand_each(value) for key, value in entry.items()}
    return read_entry(name, expanded, frozenset(secrets))
