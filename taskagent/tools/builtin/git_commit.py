"""Makes a commit of some files' new content, and keeps a record of it. All other changes stay as they are."""

from dataclasses import asdict, dataclass

from taskagent.tools.builtin.git import Git
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.interruption import interrupted_by
from taskagent.tools.undo.record import Keep, Record

KIND = "commit"


@dataclass(frozen=True)
class Change:
    path: str
    mode: str
    before: str
    after: str


@dataclass(frozen=True)
class Commit:
    root: str
    branch: str
    parent: str
    changes: list[Change]


def as_bytes(text: str) -> bytes:
    """An undo can overwrite a file that is not UTF-8, which `as_text` then stands for exactly."""
    return text.encode(errors="surrogateescape")


def as_text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def head_of(git: Git, root: str) -> tuple[str, str]:
    """The current branch, and its last commit."""
    try:
        branch = git("symbolic-ref", "HEAD").removeprefix("refs/heads/")
        return branch, git("rev-parse", "--verify", f"refs/heads/{branch}^{{commit}}")
    except ToolError:
        raise ToolError(f"{root} is not on a branch that has a commit.") from None


def make_commit(git: Git, commit: Commit, message: str, folder: Folder, keep: Keep) -> str:
    """Returns its hash. If the branch has that content already, only the working copy and the index are changed."""
    entries = b"".join(_store_change(git, change) for change in commit.changes)
    aside = git.with_index(git.folder.with_name("index"))
    aside("read-tree", commit.parent)
    aside("update-index", "-z", "--index-info", given=entries)
    made, tree = commit.parent, aside("write-tree")
    if tree != git("rev-parse", f"{commit.parent}^{{tree}}"):
        made = git("commit-tree", tree, "-p", commit.parent, given=f"{message.strip()}\n".encode())
    subject = message.strip().partition("\n")[0]
    limits = {"task": folder.task_id, "paths": list(folder.paths), "within": list(folder.within)}
    keep(Record(KIND, {"commit": asdict(commit), "made": made, "subject": subject, **limits}))
    for change in commit.changes:
        if as_text(folder.read(f"{commit.root}/{change.path}")) not in (change.before, change.after):
            raise ToolError(f"{change.path} was changed at that moment, so nothing was committed.")
    with interrupted_by(None):  # a killed git would leave its lock behind, or the working copy behind the branch
        _check_in(git, commit, made, entries, folder)
    return made


def _check_in(git: Git, commit: Commit, made: str, entries: bytes, folder: Folder) -> None:
    """Moves the branch to the commit that was made, and brings the working copy and the index up to it."""
    git("update-ref", "-m", "commit: by taskagent", f"refs/heads/{commit.branch}", made, commit.parent)
    try:
        for change in commit.changes:
            folder.write(f"{commit.root}/{change.path}", as_bytes(change.after))
        git("update-index", "-z", "--index-info", given=entries)
    except ToolError as error:
        raise NoAnswer(f"Commit {made} was made, but the working copy was not brought up to it. {error}") from None


def _store_change(git: Git, change: Change) -> bytes:
    """Stores the new content as a git object, and returns its entry for the index."""
    blob = git("hash-object", "-w", "--stdin", given=as_bytes(change.after))
    return f"{change.mode} {blob}\t{change.path}\0".encode()
