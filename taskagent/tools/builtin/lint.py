import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.places import is_secret
from taskagent.tools import workspace
from taskagent.tools.builtin.code.edits import plain
from taskagent.tools.builtin.code.findings import find
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.errors import LocalError, ToolError
from taskagent.tools.folder import Folder, shared_folder
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

MAX_FILES = 2_000
MAX_FILE_BYTES = 500_000
MAX_BYTES = 30_000_000
NOT_SOURCE = {"venv", "node_modules", "site-packages", "__pycache__"}


class Lint(Tool):
    name = "lint"
    repertoire = Repertoire({Kind.READ})
    description = (
        "Checks a folder's Python files with Ruff, without running or changing them. "
        "A finding's `edit`, where it has one, is a safe fix that commit_edits takes as it is."
    )
    schema = arguments(
        "folder",
        folder=field("string", "Folder", "Such as workspace/project.", minLength=1),
        rules=field(
            "array",
            "Rules",
            "Ruff's codes, or their starts.",
            items={"type": "string", "pattern": "^[A-Z]{1,5}[0-9]{0,4}$"},
            minItems=1,
            maxItems=100,
            default=["E4", "E7", "E9", "F", "B"],
        ),
        limit=field("integer", "Limit", "How many findings to list.", minimum=1, maximum=500, default=50),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        root = shared_folder(args["folder"])
        return Inspection(Facts.of(Kind.READ, paths=[root, *_sources(root, folder)]))

    def run(self, args: Args, grant: Grant) -> Any:
        root = shared_folder(args["folder"])
        names = [name for name in grant.facts["paths"] if name != root]
        texts = {name.removeprefix(f"{root}/"): text for name, text in _texts(names, grant.folder)}
        found = find(texts, args["rules"])
        return {
            "files": len(texts),
            "skipped": [name for name in names if name.removeprefix(f"{root}/") not in texts],
            "total": len(found),
            "findings": [asdict(finding) for finding in found[: int(args["limit"])]],
        }


def _sources(root: str, folder: Folder) -> list[str]:
    every = (f"{root}/{path}" for path in _python_files(workspace.directory(root)))
    names = list(islice((name for name in every if folder.may_use(name) and not is_secret(name)), MAX_FILES + 1))
    if len(names) > MAX_FILES:
        raise ToolError(f"{root} has more than {MAX_FILES:,} Python files. Lint a smaller folder.")
    if not names:
        raise LocalError(f"{root} has no Python file that this agent may read.")
    return names


def _python_files(root: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in NOT_SOURCE and not name.startswith("."))
        yield from (Path(parent, name).relative_to(root) for name in sorted(files) if name.endswith((".py", ".pyi")))


def _texts(names: list[str], folder: Folder) -> Iterator[tuple[str, str]]:
    """Leaves out links, and files that are too large or not UTF-8."""
    total = 0
    for name in names:
        with suppress(ToolError, UnicodeError):
            if len(content := folder.read(name)) <= MAX_FILE_BYTES:
                total += len(content)
                yield name, plain(content.decode())
        if total > MAX_BYTES:
            raise ToolError(f"The files total more than {MAX_BYTES // 10**6} MB. Lint a smaller folder.")
