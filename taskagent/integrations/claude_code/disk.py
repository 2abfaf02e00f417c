"""What the server cannot see of the agent's files: where links lead, and what a Write would replace."""

import re
from pathlib import Path

from taskagent.integrations.claude_code.links import links_of_command, links_of_files, real_path
from taskagent.integrations.client import Json

MAX_REPLACED = 100_000  # bytes
PATH_ARGUMENTS = ("file_path", "notebook_path", "path")
SECRET_NAME = re.compile(
    r"secret|credential|password|^id_|account.*\.json$|\.(?:env|pem|key|p12|pfx|ppk|tfstate|tfvars)$", re.IGNORECASE
)


def annotations(tool: str, args: Json, cwd: str) -> Json:
    if tool == "Bash":
        links = links_of_command(str(args.get("command")), cwd)
    else:
        links = links_of_files([path for name in PATH_ARGUMENTS if isinstance(path := args.get(name), str)], cwd)
    found: Json = {"links": links} if links else {}
    if tool == "Write" and isinstance(path := args.get("file_path"), str):
        found["replaces"] = _present_text(Path(real_path(path, cwd)), cwd)
    return found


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
