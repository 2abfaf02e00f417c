"""Fills in the variables of an mcp.json entry. One that cannot be filled in is an error, so that it is never sent."""

import os
import re
from collections.abc import Iterator
from io import StringIO
from pathlib import Path, PureWindowsPath
from typing import Any

from dotenv.parser import parse_stream

from taskagent.tools.errors import ToolError
from taskagent.tools.mcp.server import CREDENTIAL_NAME

MAX_ENV_BYTES = 1024 * 1024
BRACED = r"""
      \$\{(?:env:)?(?P<name>\w+|/)(?::-(?P<default>[^{}]*))?\} | \{env:(?P<plain>\w+)\}
    | (?P<foreign>\$\{\{[^{}]*\}\} | \$\{[\w.-]+(?::[A-Za-z_][^{}]*)?\} | (?:\{file|\$\{input):[^{}]*\}
        | \{\{\ *[A-Z][A-Z0-9_]*\ *\}\}
        | <(?i:(?:your|insert|replace)[\w\ -]{1,60} | [\w-]{0,40}(?:token|key|password|secret))>)
"""
# Only what looks like a variable's name, since a password or an address may also have a $ or a %.
BARE = r"""
    | (?: (?<![^\s=:/,;"']) | (?<![\w$])(?=\$[A-Z]+_) | (?<=@)(?=\$\w+[:/]) )
        \$(?:env:)?(?P<bare>[A-Z_][A-Z0-9_]+ | [a-z][a-z0-9]*_\w+)(?![\w$])
    | (?P<other>\$\{(?:[^{}]|\{[^{}]*\})+\} | (?<!\S)\$\([^()]+\))
    | (?<![\w%])%(?P<windows>[A-Z][A-Z0-9_]{2,})%(?=[\\/]|$)
"""
IN_SCRIPTS, ELSEWHERE = re.compile(BRACED, re.VERBOSE), re.compile(BRACED + BARE, re.VERBOSE)
INTERPRETER = re.compile(r"(ba|z|da|a|k|fi)?sh|python[\d.]*|node|deno|bun|perl|php|ruby")
SCRIPT_FLAG = re.compile(r"-[a-z]*c|-[er]|--eval")
TAKE_COMMAND_LINES = {"cmd", "powershell", "pwsh", "ssh", "wsl"}
EDITORS_FOLDERS = {".vscode", ".cursor"}


class Variables:
    """Those of one entry, in the file at `path`."""

    def __init__(self, path: Path) -> None:
        self.secrets: set[str] = set()
        self.were_read = False  # another process may then read the entry differently
        self._own: dict[str, str] = {}
        self._folder = path.absolute().parent
        self._editors = {"/": os.sep, "pathSeparator": os.sep, "userHome": os.path.expanduser("~")}  # noqa: PTH111
        if self._folder.name in EDITORS_FOLDERS:
            self._folder = self._folder.parent
            self._editors |= {"workspaceFolder": str(self._folder), "workspaceFolderBasename": self._folder.name}

    def filled(self, entry: dict[str, Any]) -> dict[str, Any]:
        """The other keys may also name the entry's own `env`. A script keeps its $NAME, for whatever runs it."""
        env = self._fill(entry.get("env") or {}, "env", ELSEWHERE)
        if isinstance(env, dict):
            if name := self._fill(entry.get("envFile"), "envFile", ELSEWHERE):
                env = self._fill(self._env_file(name), "envFile", IN_SCRIPTS) | env
            self._own = {name: str(value) for name, value in env.items() if isinstance(value, str | int)}
        filled = {key: self._fill(one, key, ELSEWHERE) for key, one in entry.items() if key not in ("env", "args")}
        if isinstance(args := entry.get("args"), list):
            scripts = _are_scripts(str(entry.get("command")), [str(arg) for arg in args])
            args = [self._fill(arg, "args", IN_SCRIPTS if next(scripts) else ELSEWHERE) for arg in args]
        return filled | {"env": env, "args": args}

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
        if placeholder := found["foreign"] or found.get("other"):
            advice = "write the value there, or ${NAME} for an environment variable"
            raise ToolError(f"{key} has {placeholder[:80]}, which taskagent cannot fill in; {advice}")
        default = found.pop("default")
        name = next(filter(None, found.values()))
        self.were_read = True
        value = self._editors.get(name) or os.environ.get(name) or default
        if (value := self._own.get(name) if value is None else value) is not None:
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


def _are_scripts(command: str, args: list[str]) -> Iterator[bool]:
    """For each argument. `bash run.sh $NAME` has no script, and nothing but us would fill that in."""
    is_interpreted = is_command_line = False
    for before in [command, *args]:
        program = PureWindowsPath(before).name.lower().removesuffix(".exe")
        is_command_line |= program in TAKE_COMMAND_LINES and before == command
        yield is_command_line or (is_interpreted and SCRIPT_FLAG.fullmatch(before) is not None)
        is_interpreted = INTERPRETER.fullmatch(program) is not None or (is_interpreted and "." not in program)
