"""What the server cannot see of the agent's files: where links lead, and what a Write would replace."""

import os
import re

from taskagent.integrations.client import Json

MAX_REPLACED = 100_000  # bytes
MAX_COMMAND = 50_000  # characters; the server passes no longer one
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
PIECE = re.compile(r"[^\s=,:;&|<>()'\"]+")
QUOTED = re.compile(r"""(["'])(.+?)\1""")


def annotations(tool: str, args: Json, cwd: str) -> Json:
    links = {path: real for path in _paths(tool, args) if (real := _real(path, cwd)) != _apparent(path, cwd)}
    found: Json = {"links": links} if links else {}
    if tool == "Write" and isinstance(path := args.get("file_path"), str):
        found["replaces"] = _present_text(_real(path, cwd), cwd)
    return found


def _paths(tool: str, args: Json) -> set[str]:
    if tool != "Bash":
        return {path for name in PATH_ARGUMENTS if isinstance(path := args.get(name), str)}
    command = str(args.get("command"))[:MAX_COMMAND]
    return {*PIECE.findall(command), *(text for _, text in QUOTED.findall(command))}


def _apparent(path: str, cwd: str) -> str:
    return os.path.normpath(os.path.join(cwd, path))


def _real(path: str, cwd: str) -> str:
    """Spelled from `cwd` where it can be, since that may itself be reached through a link."""
    real, root = os.path.realpath(os.path.join(cwd, os.path.expanduser(path))), os.path.realpath(cwd)
    return _apparent(os.path.relpath(real, root), cwd) if os.path.commonpath([real, root]) == root else real


def _present_text(path: str, cwd: str) -> str | bool:
    """False if there is no such file. True if its text stays here: it is hidden, outside the project or unfit."""
    if not os.path.exists(path):
        return False
    is_private = any(part.startswith(".") for part in os.path.relpath(path, cwd).split(os.sep))
    if is_private or not os.path.isfile(path) or os.path.getsize(path) > MAX_REPLACED:
        return True
    try:
        with open(path, encoding="utf-8", newline="") as file:
            text = file.read()
    except (OSError, UnicodeError):
        return True
    return "\0" in text or text
