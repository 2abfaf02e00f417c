"""Fills in the variables of an mcp.json entry. One that cannot be filled in is an error, so that it is never sent."""

import os
import re
from io import StringIO
from pathlib import Path, PurePath
from typing import Any

from dotenv.parser import parse_stream

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.server import CREDENTIAL_NAME

MAX_ENV_BYTES = 1024 * 1024
BRACED = r"""
      \$\{(?:env:)?(?P<name>\w+|/)(?::-(?P<default>[^{}]*))?\} | \{env:(?P<plain>\w+)\}
    | (?P<foreign>\$\{\{[^{}]*\}\} | \$\{[\w.-]+(?::[A-Za-z_][^{}]*)?\} | \{file:[^{}]*\}
        | \{\{\ *[A-Z][A-Z0-9_]*\ *\}\}
        | <(?i:(?:your|insert|replace)[\w\ -]{1,60} | [\w-]{0,40}(?:token|key|password|secret))>)
"""
# Only what looks like a variable's name, since a password or an address may also have a $ or a %.
BARE = r"""
    | (?<![\w$])\$(?:env:)?(?P<bare>[A-Z_][A-Z0-9_]+ | [a-z][a-z0-9]*_\w+)(?![\w$])
    | (?<![\w%])%(?P<windows>[A-Z][A-Z0-9_]{2,})%(?=[\\/]|$)
"""
IN_SCRIPTS, ELSEWHERE = re.compile(BRACED, re.VERBOSE), re.compile(BRACED + BARE, re.VERBOSE)
SHELLS = {"sh", "bash", "zsh", "dash", "fish", "cmd", "powershell", "pwsh"}
EDITORS_FOLDERS = {".vscode", ".cursor"}


class Variables:
    """Those of one entry, in the file at `path`."""

    def __init__(self, path: Path) -> None:
        self.secrets: set[str] = set()
        self.were_read = False  # another process may then read the entry differently
        self._folder = path.absolute().parent
        self._editors = {"/": os.sep, "pathSeparator": os.sep, "userHome": os.path.expanduser("~")}  # noqa: PTH111
        if self._folder.name in EDITORS_FOLDERS:
            self._folder = self._folder.parent
            self._editors |= {"workspaceFolder": str(self._folder), "workspaceFolderBasename": self._folder.name}

    def filled(self, entry: dict[str, Any]) -> dict[str, Any]:
        """A shell's script keeps its $NAME, which the shell fills in."""
        words = [entry.get("command"), *(entry["args"] if isinstance(entry.get("args"), list) else ())]
        has_script = any(word == "-c" or PurePath(word).stem in SHELLS for word in map(str, words))
        filled = {
            key: self._fill(value, key, IN_SCRIPTS if key == "args" and has_script else ELSEWHERE)
            for key, value in entry.items()
        }
        if (name := filled.pop("envFile", None)) and isinstance(env := filled.get("env") or {}, dict):
            filled["env"] = self._fill(self._env_file(name), "envFile", IN_SCRIPTS) | env
        return filled

    def _fill(self, value: Any, key: str, pattern: re.Pattern[str]) -> Any:
        match value:
            case str():
                return pattern.sub(lambda found: self._value(found.groupdict(), key), value)
            case list():
                return [self._fill(item, key, pattern) for item in value]
            case dict():
                return {name: self._fill(item, f"{name} in {key}", pattern) for name, item in value.items()}
        return value

    def _value(self, found: dict[str, str | None], key: str) -> str:
        if placeholder := found["foreign"]:
            advice = "write the value there, or ${NAME} for an environment variable"
            raise ToolError(f"{key} has {placeholder[:80]}, which taskagent cannot fill in; {advice}")
        default = found.pop("default")
        name = next(filter(None, found.values()))
        self.were_read = True
        if (value := self._editors.get(name) or os.environ.get(name) or default) is not None:
            if CREDENTIAL_NAME.search(name):
                self.secrets.add(value)
            return value
        if name.startswith("workspace"):
            raise ToolError(f"{key} has ${{{name}}}, which only an editor knows; write the folder's full path")
        if found.get("bare") and "_" not in name:  # it may be a password, which must not be quoted
            raise ToolError(f"{key} names an environment variable that is not set; to mean the $, write ${{NONE:-$}}")
        raise ToolError(f"the environment variable {name} is not set")

    def _env_file(self, name: object) -> dict[str, str]:
        path = self._folder / os.path.expanduser(str(name))  # noqa: PTH111 (Path.expanduser raises with no home)
        self.were_read = True
        try:
            if not path.is_file() or path.stat().st_size > MAX_ENV_BYTES:
                raise ToolError(f"its envFile {path} does not exist, or is not a file of up to 1 MB")
            lines = list(parse_stream(StringIO(path.read_text("utf-8-sig"))))
        except (OSError, ValueError):
            raise ToolError(f"its envFile {path} cannot be read as UTF-8") from None
        if broken := next((line for line in lines if line.error), None):
            raise ToolError(f"line {broken.original.line} of its envFile {path} is not NAME=value")
        return {line.key: line.value for line in lines if line.key and line.value is not None}
