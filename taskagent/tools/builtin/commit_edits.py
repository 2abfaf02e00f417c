"""The `commit_edits` tool, which commits some edits and leaves all other changes in the repository as they are."""

import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.names import file_read
from approvals.undoability import WHOLLY
from taskagent.tools import workspace
from taskagent.tools.builtin.git import Git, opened
from taskagent.tools.builtin.git_commit import Change, Commit, head_of, make_commit
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name, shared_folder
from taskagent.tools.schema import arguments, field
from taskagent.tools.tool import Args, Grant, Inspection, PossibleFacts, Tool

BYTE_ORDER_MARK = "\ufeff"

MAX_LINES = 10_000  # difflib takes quadratic time

MAX_FILES = 50
MAX_DIFF_CHARACTERS = 100_000
EDIT = arguments(
    *("path", "line", "old", "new"),
    path=field("string", "File", "From the repository's top.", minLength=1),
    line=field("integer", "Line", "Where `old` starts, before any edit.", minimum=1),
    old=field("string", "Old", "Whole lines, as they are now.", format="textarea", minLength=1),
    new=field("string", "New", "The lines to put there, if any.", format="textarea"),
)


@dataclass(frozen=True, order=True)
class Edit:
    """Replaces whole lines of a file. It quotes them, so that it cannot be applied to other lines."""

    path: str
    line: int
    old: str
    new: str

    @property
    def span(self) -> range:
        """The indexes of the lines that it replaces."""
        return range(self.line - 1, self.line - 1 + len(lines_of(self.old)))

    def clashes_with(self, other: "Edit") -> bool:
        return self != other and self.span.start < other.span.stop and other.span.start < self.span.stop


class CommitEdits(Tool):
    name = "commit_edits"
    keywords = "commit git lint repository repo codebase 代码 提交"
    possible_facts = PossibleFacts({Kind.WRITE}, {Kind.SECRET})
    description = "Replaces lines in a git repository's tracked files, and commits just that on its current branch."
    schema = arguments(
        *("repository", "message", "edits"),
        repository=field("string", "Repository", "Such as workspace/project.", minLength=1),
        message=field("string", "Message", "The commit message.", format="textarea", pattern=r"\S", maxLength=20_000),
        edits=field("array", "Edits", "They must not overlap.", items=EDIT, minItems=1, maxItems=500),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        folder.looked_at.add(root := shared_folder(args["repository"]))
        with opened(workspace.directory(root), root) as git:
            commit = _draft_commit(git, root, args, folder)
        names = [f"{root}/{change.path}" for change in commit.changes]
        facts = combined([Facts.of(Kind.WRITE, paths=names, targets=names), *map(file_read, names)])
        return Inspection(facts, _preview(commit), undoability=WHOLLY)

    def run(self, args: Args, grant: Grant) -> Any:
        root, shown = shared_folder(args["repository"]), grant.preview or {}
        with opened(workspace.directory(root), root) as git:
            commit = _draft_commit(git, root, args, grant.folder)
            if (shown.get("branch"), shown.get("parent")) != (commit.branch, commit.parent):
                raise ToolError(f"{root} has moved on since this call was made, so it was left alone.")
            made = make_commit(git, commit, args["message"], grant.folder, grant.keep)
        return {"commit": made, "branch": commit.branch, "files": [change.path for change in commit.changes]}


def lines_of(text: str) -> list[str]:
    """Splits a text into lines with their ends. Unlike `splitlines`, it does not break at form feeds."""
    return io.StringIO(text, newline="").readlines()


def plain(text: str) -> str:
    """The text without a byte order mark, and with Unix line ends."""
    return text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits, whose line numbers are those of the original. The line ends and byte order mark are kept."""
    lines = lines_of(text.removeprefix(BYTE_ORDER_MARK))
    ending = "\r\n" if "\r\n" in text else "\n"
    later = None
    for edit in sorted(set(edits), reverse=True):
        if later and edit.clashes_with(later):
            raise ToolError(f"The edits at lines {edit.line} and {later.line} of {edit.path} overlap.")
        place = slice(edit.span.start, edit.span.stop)
        lines[place], later = [_replacement(edit, lines[place]).replace("\n", ending)], edit
    return BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK) + "".join(lines)


def _replacement(edit: Edit, lines: list[str]) -> str:
    present, new = plain("".join(lines)), plain(edit.new)
    if not lines or present.removesuffix("\n") != plain(edit.old).removesuffix("\n"):
        raise ToolError(f"{edit.path} does not have the quoted lines at line {edit.line}. Look at it again.")
    return f"{new}\n" if new and present.endswith("\n") and not new.endswith("\n") else new


def _committed_file(git: Git, parent: str, path: str, present: bytes) -> tuple[str, str]:
    """The file's mode and text, which must be the same in the last commit, in the index and on disk."""
    if not (entry := git("ls-tree", parent, "--", path)):
        raise ToolError(f"{path} is not a file that the repository tracks.")
    mode, _, blob = entry.split()[:3]
    is_staged = git("ls-files", "--stage", "--", path).split()[:3] != [mode, blob, "0"]
    if is_staged or git("hash-object", "--stdin", given=present) != blob:
        raise ToolError(f"{path} has changes that are not committed, so it was left alone.")
    if present.count(b"\n") > MAX_LINES:
        raise ToolError(f"{path} has more than {MAX_LINES:,} lines.")
    try:
        return mode, present.decode()
    except UnicodeError:
        raise ToolError(f"{path} is not UTF-8 text.") from None


def _draft_commit(git: Git, root: str, args: Args, folder: Folder) -> Commit:
    """Works out the commit that the call would make, and changes nothing."""
    edits = defaultdict(list)
    for edit in args["edits"]:
        path = clean_name(edit["path"])
        edits[path].append(Edit(path, int(edit["line"]), edit["old"], edit["new"]))
    if len(edits) > MAX_FILES:
        raise ToolError(f"A commit may change {MAX_FILES} files at most.")
    branch, parent = head_of(git, root)
    changes = []
    for path in sorted(edits):
        mode, before = _committed_file(git, parent, path, folder.read(f"{root}/{path}"))
        if (after := edited(before, edits[path])) != before:
            changes.append(Change(path, mode, before, after))
    if not changes:
        raise ToolError("These edits change nothing.")
    return Commit(root, branch, parent, changes)


def _preview(commit: Commit) -> dict[str, Any]:
    """The whole diff. One that is too long is refused and not cut, so that the card shows all that is committed."""
    diffs = [{"path": change.path, "diff": _diff(change)} for change in commit.changes]
    if sum(len(one["diff"]) for one in diffs) > MAX_DIFF_CHARACTERS:
        raise ToolError(f"The diff has more than {MAX_DIFF_CHARACTERS:,} characters. Make several smaller commits.")
    return {"kind": "commit", "branch": commit.branch, "parent": commit.parent, "diffs": diffs}


def _diff(change: Change) -> str:
    lines = unified_diff(lines_of(change.before), lines_of(change.after), f"a/{change.path}", f"b/{change.path}")
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
