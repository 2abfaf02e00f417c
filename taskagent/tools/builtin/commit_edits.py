from collections import defaultdict
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.places import file_read
from taskagent.tools import workspace
from taskagent.tools.builtin.code.commit import Commit, draft_commit, make_commit
from taskagent.tools.builtin.code.edits import Edit
from taskagent.tools.builtin.code.git import Git, opened
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name, shared_folder
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

MAX_FILES = 50
MAX_DIFF_CHARACTERS = 100_000
EDIT = arguments(
    *("path", "line", "old", "new"),
    path=field("string", "File", "From the repository's top.", minLength=1),
    line=field("integer", "Line", "Where `old` starts, before any edit.", minimum=1),
    old=field("string", "Old", "Whole lines, as they are now.", format="textarea", minLength=1),
    new=field("string", "New", "The lines to put there, if any.", format="textarea"),
)


class CommitEdits(Tool):
    name = "commit_edits"
    repertoire = Repertoire({Kind.WRITE}, {Kind.SECRET})
    description = "Replaces lines in a git repository's tracked files, and commits just that on its current branch."
    schema = arguments(
        *("repository", "message", "edits"),
        repository=field("string", "Repository", "Such as workspace/project.", minLength=1),
        message=field("string", "Message", "The commit message.", format="textarea", pattern=r"\S", maxLength=20_000),
        edits=field("array", "Edits", "They must not overlap.", items=EDIT, minItems=1, maxItems=500),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        root = shared_folder(args["repository"])
        with opened(workspace.directory(root), root) as git:
            commit = _draft(git, root, args, folder)
        names = [f"{root}/{change.path}" for change in commit.changes]
        facts = combined([Facts.of(Kind.WRITE, paths=names, targets=names), *map(file_read, names)])
        return Inspection(facts, _preview(commit))

    def run(self, args: Args, grant: Grant) -> Any:
        root, shown = shared_folder(args["repository"]), grant.preview or {}
        with opened(workspace.directory(root), root) as git:
            commit = _draft(git, root, args, grant.folder)
            if (shown.get("branch"), shown.get("parent")) != (commit.branch, commit.parent):
                raise ToolError(f"{root} has moved on since this call was made, so it was left alone.")
            made = make_commit(git, commit, args["message"], grant.folder)
        return {"commit": made, "branch": commit.branch, "files": [change.path for change in commit.changes]}


def _draft(git: Git, root: str, args: Args, folder: Folder) -> Commit:
    edits = defaultdict(list)
    for edit in args["edits"]:
        path = clean_name(edit["path"])
        edits[path].append(Edit(path, int(edit["line"]), edit["old"], edit["new"]))
    if len(edits) > MAX_FILES:
        raise ToolError(f"A commit may change {MAX_FILES} files at most.")
    return draft_commit(git, root, edits, folder)


def _preview(commit: Commit) -> dict[str, Any]:
    """Never cut short: nothing is committed that the card did not show."""
    diffs = [{"path": change.path, "diff": change.diff} for change in commit.changes]
    if sum(len(one["diff"]) for one in diffs) > MAX_DIFF_CHARACTERS:
        raise ToolError(f"The diff has more than {MAX_DIFF_CHARACTERS:,} characters. Make several smaller commits.")
    return {"kind": "commit", "branch": commit.branch, "parent": commit.parent, "diffs": diffs}
