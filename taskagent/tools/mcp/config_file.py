"""The servers that an mcp.json names."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.oauth.options import OAuthOptions
from taskagent.tools.mcp.server import Server, read_entry
from taskagent.tools.mcp.spellings import read_document, respelled
from taskagent.tools.mcp.variables import Variables

MAX_BYTES = 1024 * 1024
STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
COMMENT = re.compile(rf"{STRING}|((?://|#)[^\r\n]*|/\*[\s\S]*?\*/)|/\*[\s\S]*")
TRAILING_COMMA = re.compile(rf"{STRING}|(,)(?=\s*[]}}])")


@dataclass
class Config:
    """A bad entry is a problem, and leaves the others working."""

    servers: list[Server] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what is not honoured, though its server runs
    with_variables: set[str] = field(default_factory=set)  # the servers whose entries read this process's environment


def read_file(path: Path) -> Config:
    try:
        document = read_document(_parse(path))
    except ToolError as error:
        return Config(problems=[f"{path} {error}."])
    config = Config(notes=[f"In {path}, {key} is not supported, and is ignored." for key in document.ignored])
    for name, written in document.entries.items():
        try:
            if document.is_on(name):
                entry, notes = respelled(written)
                variables = Variables(path)
                server = read_entry(name, variables.filled(entry), frozenset(variables.secrets))
                config.servers.append(replace(server, switches=server.switches.without(document.tools_off)))
                if server.oauth not in (OAuthOptions(), OAuthOptions(enabled=False)) and not server.may_use_oauth:
                    notes.append("oauth is ignored, as it is off, or the entry has no url or has its own Authorization")
                config.notes += [f"The MCP server {name} in {path}: {note}." for note in notes]
                if variables.were_read:
                    config.with_variables.add(name)
        except ToolError as error:
            config.problems.append(f"The MCP server {name} in {path} is not valid: {error}.")
        except RecursionError:
            config.problems.append(f"The MCP server {name} in {path} is nested too deeply.")
    return config


def _parse(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ToolError("is larger than 1 MB")
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
        return json.loads(_as_strict_json(text).rstrip() or "{}", object_pairs_hook=_without_repeats)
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


def _as_strict_json(text: str) -> str:
    """With blanks for comments and trailing commas, so that an error's line and column still hold."""

    def blanked(found: re.Match[str]) -> str:
        return re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0]

    return TRAILING_COMMA.sub(blanked, COMMENT.sub(blanked, text))


def _fault(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if rest.startswith("/*"):
        return "this comment is not closed"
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
