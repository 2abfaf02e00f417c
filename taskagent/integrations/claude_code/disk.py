"""What the server cannot see of the agent's files: where links lead, and what a Write would replace."""

import os
import re
from pathlib import Path

from taskagent.integrations.client import Json

MAX_REPLACED = 100_000  # bytes
MAX_COMMAND = 50_000  # characters; the server passes no longer one
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
PIECE = re.compile(r"[^\s=,:;&|<>()'\"]+")
QUOTED = re.compile(r"""(["'])(.+?)\1""")
ATTACHED = re.compile(r"(?<!\S)(?:@|-[A-Za-z])([^\s;&|<>()]+)")  # as in -Cweb
SECRET_NAME = re.compile(
    r"secret|credential|password|^id_|account.*\.json$|\.(?:env|pem|key|p12|pfx|ppk|tfstate|tfvars)$", re.IGNORECASE
)
MOVE = re.compile(r"""\b(?:cd|pushd)\s+(?:"([^"]+)"|'([^']+)'|([^\s;&|<>()]+))""")


def annotations(tool: str, args: Json, cwd: str) -> Json:
    links = _links(_paths(tool, args), _folders(tool, args), cwd)
    found: Json = {"links": links} if links else {}
    if tool == "Write" and isinstance(path := args.get("file_path"), str):
        found["replaces"] = _present_text(Path(_real(path, cwd)), cwd)
    return found


def _links(paths: set[str], folders: list[str], cwd: str) -> dict[str, str]:
    """If a name is a link in both folders, the one that leaves the project counts."""
    links: dict[str, str] = {}
    for folder in folders:
        for path in paths:
            place = path if path.startswith("~/") else str(Path(folder, path))
            is_link = (real := _real(place, cwd)) != _apparent(place, cwd)
            if is_link and Path(links.get(path, cwd)).is_relative_to(cwd):
                links[path] = real
    return links


def _folders(tool: str, args: Json) -> list[str]:
    """Those that a relative path may start from."""
    move = MOVE.search(str(args.get("command"))[:MAX_COMMAND]) if tool == "Bash" else None
    return ["", "".join(move.groups(""))] if move else [""]


def _paths(tool: str, args: Json) -> set[str]:
    if tool != "Bash":
        return {path for name in PATH_ARGUMENTS if isinstance(path := args.get(name), str)}
    command = str(args.get("command"))[:MAX_COMMAND]
    return {*PIECE.findall(command), *ATTACHED.findall(command), *(text for _, text in QUOTED.findall(command))}


def _apparent(path: str | Path, cwd: str) -> str:
    return os.path.normpath(Path(cwd, path))


def _real(path: str, cwd: str) -> str:
    """Spelled from `cwd` where it can be, since that may itself be reached through a link."""
    given = Path(path).expanduser() if path.startswith("~/") else path
    real, root = Path(os.path.realpath(Path(cwd, given))), os.path.realpath(cwd)
    return _apparent(real.relative_to(root), cwd) if real.is_relative_to(root) else str(real)


def _present_text(file: Path, cwd: str) -> str | bool:
    """False if there is no such file. True if its text stays here: secret, outside the project or unfit."""
    is_private = not file.is_relative_to(cwd) or any(part.startswith(".") for part in file.relative_to(cwd).parts)
    is_private = is_private or bool(SECRET_NAME.search(file.name))
    try:
        if file.stat().st_size > MAX_REPLACED or is_private or not file.is_file():
            return True
        text = file.read_bytes().decode()
    except (OSError, UnicodeError) as error:
        return not isinstance(error, FileNotFoundError)
    return "\0" in text or text
