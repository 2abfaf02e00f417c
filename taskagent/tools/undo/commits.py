"""Undoes a commit with another that reverts it. History is never rewritten."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from approvals.analysis import Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.names import file_read, is_secret
from approvals.masking import masked
from approvals.phrases import say
from taskagent.tools import workspace
from taskagent.tools.builtin.git import Git, opened
from taskagent.tools.builtin.git_commit import Change, Commit, as_bytes, as_text, head_of, make_commit
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.undo.diffs import DiffBudget, masked_diff
from taskagent.tools.undo.files.limits import OUTSIDE, Limits
from taskagent.tools.undo.record import Fate, Item, Keep, Plan, PlanChanged, Record, Restorer, keyed_digest

PLAIN_MODES = ("100644", "100755")


@dataclass(frozen=True)
class Reversal:
    """What the reverting commit does about one file."""

    name: str
    change: Change  # from now to after the undo
    fate: Fate
    why: str = ""

    @property
    def id(self) -> str:
        return keyed_digest([self.name, self.change.before])

    @property
    def is_written(self) -> bool:
        return self.fate in (Fate.RESTORED, Fate.OVERWRITTEN)


class CommitRestorer(Restorer):
    def plan(self, record: Record, picked: Collection[str]) -> Plan:
        with _compared(record, picked) as (_, commit, reversals):
            return _plan(commit, reversals)

    def restore(self, record: Record, picked: Collection[str], digest: str, keep: Keep) -> Plan:
        """The branch moves only from the commit that was compared, so one that is made meanwhile is never lost."""
        with _compared(record, picked) as (git, commit, reversals):
            if (plan := _plan(commit, reversals)).digest != digest:
                raise PlanChanged
            if commit.changes:
                make_commit(git, commit, _message(record, reversals), _folder_of(record), keep)
        return plan


@contextmanager
def _compared(record: Record, picked: Collection[str]) -> Iterator[tuple[Git, Commit, list[Reversal]]]:
    """Opens the repository, and works out the reverting commit."""
    first, limits = record.content["commit"], Limits.of(_folder_of(record))
    root = first["root"]
    with opened(workspace.directory(root), root) as git:
        branch, head = head_of(git, root)
        if branch != first["branch"]:
            words = {"repository": root, "branch": first["branch"]}
            raise ToolError(say("{repository} is no longer on the branch {branch}. Check that out first.", **words))
        commit = Commit(root, branch, head, [])
        found = (_compare(git, commit, Change(**one), limits) for one in first["changes"])
        reversals = [
            replace(one, fate=Fate.OVERWRITTEN) if one.fate == Fate.CONFLICT and one.id in picked else one
            for one in found
        ]
        yield git, replace(commit, changes=[one.change for one in reversals if one.is_written]), reversals


def _compare(git: Git, commit: Commit, first: Change, limits: Limits) -> Reversal:
    name, back = f"{commit.root}/{first.path}", replace(first, before=first.after, after=first.before)
    if not limits.allow(name):
        return Reversal(name, back, Fate.BLOCKED, OUTSIDE)
    committed = git("ls-tree", commit.parent, "--", first.path).split()
    if not committed or committed[0] not in PLAIN_MODES:
        return Reversal(name, back, Fate.BLOCKED, say("It has been renamed or deleted since."))
    back, staged = replace(back, mode=committed[0]), git("ls-files", "--stage", "--", first.path).split()
    uncommitted = Reversal(name, back, Fate.BLOCKED, say("It has changes that are not committed. Commit them first."))
    try:
        present = limits.then.read(name)
    except ToolError:
        return uncommitted
    if staged[:3:2] != [back.mode, "0"]:
        return uncommitted
    before, after, on_disk = (
        git("hash-object", "--stdin", given=one) for one in (as_bytes(first.before), as_bytes(first.after), present)
    )
    versions = {committed[2], staged[1], on_disk}
    if versions <= {before, after}:  # it has both if the commit or an undo of it was cut off
        return Reversal(name, back, Fate.UNCHANGED if versions == {before} else Fate.RESTORED)
    if len(versions) > 1:
        return uncommitted
    return Reversal(name, replace(back, before=as_text(present)), Fate.CONFLICT, say("A later commit has changed it."))


def _plan(commit: Commit, reversals: Sequence[Reversal]) -> Plan:
    written = [one for one in reversals if one.is_written]
    names = [one.name for one in written or [one for one in reversals if one.fate == Fate.CONFLICT]]
    facts = combined([Facts.of(Kind.WRITE, paths=names, targets=names), *map(file_read, names)])
    digest, budget = keyed_digest([commit.branch, *(one.id for one in written)]), DiffBudget()
    items = [
        Item(one.id, one.fate, "", masked(one.name), "update", diff=_diff(one, budget), why=one.why)
        for one in reversals
        if one.fate != Fate.UNCHANGED
    ]
    return Plan(facts, {"": dict(Counter(one.fate for one in reversals))}, digest, items)


def _diff(one: Reversal, budget: DiffBudget) -> str:
    now, then = as_bytes(one.change.before), as_bytes(one.change.after)
    is_shown = one.fate != Fate.BLOCKED and not is_secret(one.name) and budget.takes(len(now), len(then))
    return masked_diff(masked(one.name), now, then) if is_shown else ""


def _message(record: Record, reversals: Sequence[Reversal]) -> str:
    """In the words of `git revert`, which other tools look for."""
    left = [one.change.path for one in reversals if one.fate in (Fate.CONFLICT, Fate.BLOCKED)]
    message = f'Revert "{record.content["subject"]}"\n\nThis reverts commit {record.content["made"]}.'
    return f"{message}\n\nLeft as they are: {', '.join(left)}" if left else message


def _folder_of(record: Record) -> Folder:
    return Folder(record.content["task"], paths=record.content["paths"], within=record.content["within"])
