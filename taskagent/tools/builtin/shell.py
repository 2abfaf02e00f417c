"""The `shell` tool."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings

from approvals.analysis import Kind
from approvals.analysis.facts import MAX_CHARACTERS
from approvals.analysis.shell import analyse_shell
from taskagent.tools.connections.shell import confined_bash, execute
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.folder import Folder, check_size, is_shared
from taskagent.tools.models import Connection
from taskagent.tools.schema import arguments, field
from taskagent.tools.tool import READS, Args, Grant, Inspection, PossibleFacts, Tool, only_reads
from taskagent.tools.undo.files.changes import change_of_own_file
from taskagent.tools.undo.files.watch import Scope, recording
from taskagent.tools.workspace import regular_files

KINDS = set(Kind) - {Kind.CREATE}
MAX_SAVED_FILES = 200
MAX_COMMAND_BYTES = 120_000  # Linux refuses a longer argument


class Shell(Tool):
    name = "shell"
    keywords = "shell bash command script run execute terminal grep 命令 脚本 运行 执行"
    may_read_any_file = may_change_any_file = True
    possible_facts = PossibleFacts(KINDS, KINDS, has_flags=True)
    description = (
        "Runs a bash command in a folder that holds the task's files, with the shared ones under workspace/. "
        "Files that it makes or changes there are kept. It has no network, and nothing stays running afterwards."
    )
    schema = arguments(
        "command",
        command=field("string", "Command", "For bash.", format="textarea", minLength=1, maxLength=MAX_CHARACTERS),
    )

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        confined_bash()
        if "\0" in args["command"] or len(args["command"].encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"A command may have {MAX_COMMAND_BYTES:,} bytes at most, and no NUL character.")
        facts = analyse_shell(args["command"])
        undoability = None if facts.kinds <= READS else Scope.of(args["command"], facts).undoability
        return Inspection(facts, undoability=undoability)

    def fell_short(self, result: Any) -> bool:
        return isinstance(result, dict) and result["exit_code"] != 0

    def run(self, args: Args, grant: Grant) -> Any:
        with TemporaryDirectory(prefix="taskagent-", ignore_cleanup_errors=True) as scratch:
            before = _copy_in(grant.folder, Path(scratch))
            with recording(args["command"], grant) as own_files:
                outcome = execute(self.connection, args["command"], Path(scratch), read_only=only_reads(grant))
                if outcome.stopped:
                    raise (ToolError if only_reads(grant) else NoAnswer)(
                        f"The command was stopped {outcome.stopped}. The task's own files are as they were, but any "
                        f"changes to the workspace remain. It printed: {outcome.stdout[:2000]}{outcome.stderr[:2000]}"
                    )
                changed, not_saved = _collect(Path(scratch), before)
                own_files += (change_of_own_file(grant.folder, name, path) for name, path in changed.items())
            files = _apply(grant.folder, changed, not_saved)
        streams = {"stdout": outcome.stdout, "stderr": outcome.stderr, "truncated": outcome.truncated}
        return {"exit_code": outcome.exit_code, **streams, **files}


def _copy_in(folder: Folder, scratch: Path) -> dict[str, bytes]:
    """Copies the task's files into the command's folder, and returns each file's hash."""
    hashes = {}
    for name in folder.names():
        content = folder.read(name)
        try:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        except OSError as error:
            raise ToolError(f"{name} cannot be put in the command's folder: {error.strerror}.") from None
        hashes[name] = hashlib.sha256(content).digest()
    (scratch / "workspace").symlink_to(settings.WORKSPACE)
    return hashes


def _collect(scratch: Path, before: dict[str, bytes]) -> tuple[dict[str, Path | None], list[str]]:
    """Where each of the task's new or changed files lies, with None for a deleted one. And why others are not saved."""
    changed: dict[str, Path | None] = {}
    not_saved: list[str] = []
    sizes = {str(path): size for path, size in regular_files(scratch)}
    for name, size in sizes.items():
        if len(changed) + len(not_saved) == MAX_SAVED_FILES:
            not_saved.append(f"Only {MAX_SAVED_FILES} new or changed files are kept. Put more in the workspace.")
            break
        try:
            check_size(name, size)
            if is_shared(name):
                raise ToolError(f"{name} is in a folder that replaced the link to the workspace.")
            if hashlib.sha256((scratch / name).read_bytes()).digest() != before.get(name):
                changed[name] = scratch / name
        except (ToolError, OSError) as error:
            not_saved.append(str(error))
    return changed | {name: None for name in before if name not in sizes}, not_saved


def _apply(folder: Folder, changed: Mapping[str, Path | None], not_saved: list[str]) -> dict[str, list[str]]:
    """Makes those changes to the task's files, and lists what was saved, deleted or not saved."""
    for name, path in changed.items():
        if path:
            folder.write(name, path.read_bytes())
        elif folder.exists(name):
            folder.delete(name)
    saved, deleted = [name for name in changed if changed[name]], [name for name in changed if not changed[name]]
    return {"saved": saved, "deleted": deleted, "not_saved": not_saved}
