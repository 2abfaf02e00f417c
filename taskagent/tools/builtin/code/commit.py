"""A commit of some edits and nothing else. Whatever else is changed or staged in the repository stays so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff

from taskagent.tools.builtin.code.edits import Edit, edited, lines_of
from taskagent.tools.builtin.code.git import Git
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.folder import Folder

MAX_LINES = 10_000  # difflib takes quadratic time


@dataclass(frozen=True)
class Change:
    path: str
    mode: str
    before: str
    after: str

    @property
    def diff(self) -> str:
        lines = unified_diff(lines_of(self.before), lines_of(self.after), f"a/{self.path}", f"b/{self.path}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


@dataclass(frozen=True)
class Commit:
    root: str
    branch: str
    parent: str
    changes: list[Change]


def draft_commit(git: Git, root: str, edits: Mapping[str, Sequence[Edit]], folder: Folder) -> Commit:
    """Changes nothing."""
    try:
        branch = git("symbolic-ref", "HEAD").removeprefix("refs/heads/")
        parent = git("rev-parse", "--verify", f"refs/heads/{branch}^{{commit}}")
    except ToolError:
        raise ToolError(f"{root} is not on a branch that has a commit.") from None
    changes = []
    for path in sorted(edits):
        mode, before = _committed(git, parent, path, folder.read(f"{root}/{path}"))
        if (after := edited(before, edits[path])) != before:
            changes.append(Change(path, mode, before, after))
    if not changes:
        raise ToolError("These edits change nothing.")
    return Commit(root, branch, parent, changes)


def make_commit(git: Git, commit: Commit, message: str, folder: Folder) -> str:
    entries = b"".join(_stored(git, change) for change in commit.changes)
    aside = git.with_index(git.folder.with_name("index"))
    aside("read-tree", commit.parent)
    aside("update-index", "-z", "--index-info", given=entries)
    made = git("commit-tree", aside("write-tree"), "-p", commit.parent, given=f"{message.strip()}\n".encode())
    git("update-ref", "-m", "commit: by taskagent", f"refs/heads/{commit.branch}", made, commit.parent)
    try:
        for change in commit.changes:
            folder.write(f"{commit.root}/{change.path}", change.after.encode())
        git("update-index", "-z", "--index-info", given=entries)
    except ToolError as error:
        raise NoAnswer(f"Commit {made} was made, but the working copy was not brought up to it. {error}") from None
    return made


def _committed(git: Git, parent: str, path: str, present: bytes) -> tuple[str, str]:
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


def _stored(git: Git, change: Change) -> bytes:
    blob = git("hash-object", "-w", "--stdin", given=change.after.encode())
    return f"{change.mode} {blob}\t{change.path}\0".encode()
