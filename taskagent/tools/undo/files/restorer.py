"""Puts files back."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from approvals.analysis import Facts, Kind
from approvals.analysis.names import is_secret
from approvals.masking import masked
from approvals.undoability import except_for
from approvals.values import storable
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.undo.diffs import DiffBudget, masked_diff
from taskagent.tools.undo.files import entries
from taskagent.tools.undo.files.changes import (
    NOT_ALL_KEPT,
    Change,
    Contents,
    FileRecord,
    repository_digests,
    repository_of,
    within_budget,
)
from taskagent.tools.undo.files.comparison import Comparison, Reversal
from taskagent.tools.undo.files.entries import OPEN_TO_US, Entry, Type, is_file, is_folder, is_own, is_same
from taskagent.tools.undo.record import (
    MAX_CONFLICTS_SHOWN,
    MAX_SHOWN,
    NO_FILE_CHANGED,
    Fate,
    Item,
    Keep,
    Plan,
    PlanChanged,
    Record,
    Restorer,
    keyed_digest,
)

SHOWN = {
    (Fate.CONFLICT, Fate.OVERWRITTEN): MAX_CONFLICTS_SHOWN,
    (Fate.BLOCKED,): MAX_SHOWN,
    (Fate.RESTORED,): MAX_SHOWN,
}


class FileRestorer(Restorer):
    def plan(self, record: Record, picked: Collection[str]) -> Plan:
        files = FileRecord.read(record)
        return _plan(files, Comparison(files, picked).reversals())

    def restore(self, record: Record, picked: Collection[str], digest: str, keep: Keep) -> Plan:
        """A file system has no lock that keeps others out, so each file is looked at once more as its turn comes."""
        files = FileRecord.read(record)
        reversals = Comparison(files, picked).reversals()
        if (plan := _plan(files, reversals)).digest != digest:
            raise PlanChanged
        if written := [one for one in reversals if one.is_written]:
            keep(_record_of_undo(files, written))
            if not all(_is_as_compared(files, one) for one in written):
                raise PlanChanged
            try:
                _carry_out(files, written)
            except ToolError as error:
                raise NoAnswer(f"The undo stopped part of the way, and another will do the rest. {error}") from None
        return plan


def _plan(files: FileRecord, reversals: Sequence[Reversal]) -> Plan:
    if not reversals and not files.changes:
        raise ToolError(NO_FILE_CHANGED)
    written = [one for one in reversals if one.is_written]
    digest = keyed_digest([[one.id, one.then and one.then.identity] for one in written])
    kept = _to_keep(written)
    is_whole = all(one.name in kept for one in written if _needs_keeping(one))
    counts = {"": dict(Counter(one.fate for one in reversals))}
    items = list(_items(files, reversals))
    return Plan(_facts(reversals), counts, digest, items, except_for([] if is_whole else [NOT_ALL_KEPT]))


def _facts(reversals: Sequence[Reversal]) -> Facts:
    """Of what it would write, or while nothing is picked, of what it might."""
    meant = [one for one in reversals if one.is_written] or [one for one in reversals if one.fate == Fate.CONFLICT]
    kinds = {Kind.WRITE if one.then else Kind.DELETE for one in meant}
    names = {storable("".join(one.name.partition("/.git/objects")[:2])) for one in meant}  # those tell a rule nothing
    return Facts.of(*kinds or [Kind.WRITE], paths=names, targets=names)


def _items(files: FileRecord, reversals: Sequence[Reversal]) -> Iterator[Item]:
    of_secrets = (entry for one in reversals if is_secret(one.name) for entry in (one.now, one.then))
    secrets = {entry.digest for entry in of_secrets if entry and entry.digest}  # which stay so under another name
    budget, in_order = DiffBudget(), sorted(reversals, key=_prominence)
    for fates, most in SHOWN.items():
        for one in [one for one in in_order if one.fate in fates][:most]:
            is_hidden = is_secret(one.name) or any(entry and entry.digest in secrets for entry in (one.now, one.then))
            diff = "" if is_hidden or one.fate == Fate.BLOCKED else _diff(files, one, budget)
            verb = "delete" if one.then is None else "update" if one.now else "insert"
            yield Item(one.id, one.fate, "", _label(one), verb, diff=diff, why=one.why)


def _prominence(one: Reversal) -> tuple[bool, bool, bool]:
    return bool(repository_of(one.name)), is_folder(one.then or one.now), not one.why


def _label(one: Reversal) -> str:
    label: str = masked(storable(one.name))
    return f"{label}/" if is_folder(one.then or one.now) else label


def _diff(files: FileRecord, one: Reversal, budget: DiffBudget) -> str:
    modes = ""
    if one.now and one.then and one.now.type == one.then.type and one.then.mode not in (None, one.now.mode):
        modes = f"-mode {one.now.mode:o}\n+mode {one.then.mode:o}\n"
    if not budget.takes(*(entry.size if entry else 0 for entry in (one.now, one.then))):
        return modes
    now = entries.read(files.folder, one.name, one.now) if one.now and is_file(one.now) else _as_text(one.now)
    then = files.contents.of(one.name, one.then) if is_file(one.then) else _as_text(one.then)
    return modes if now is None else masked_diff(_label(one), now, then) + modes


def _as_text(entry: Entry | None) -> bytes:
    return f"→ {storable(entry.digest)}\n".encode() if entry and entry.type == Type.LINK else b""


def _needs_keeping(one: Reversal) -> bool:
    return one.now is not None and one.now.type in (Type.FILE, Type.OTHER) and not is_own(one.name)


def _to_keep(written: Sequence[Reversal]) -> set[str]:
    """The files whose present bytes the undo's own record has room for. Later work comes first, then the smallest."""
    sizes = {one.name: one.now.size for one in written if one.now and is_file(one.now) and _needs_keeping(one)}
    return set(within_budget(sizes, {one.name for one in written if one.fate == Fate.OVERWRITTEN}))


def _record_of_undo(files: FileRecord, written: Sequence[Reversal]) -> Record:
    contents, changes, kept = Contents(), [], _to_keep(written)
    for one in written:
        content = entries.read(files.folder, one.name, one.now) if one.now and one.name in kept else None
        now = contents.add(one.now, content) if one.now and content is not None else one.now
        changes.append(Change(one.name, now, one.then))
    repositories = repository_digests(files.folder, {one.name for one in written})
    return FileRecord(files.folder, changes, contents, repositories).as_record()


def _carry_out(files: FileRecord, written: Sequence[Reversal]) -> None:
    """What comes back is put in place before anything else goes, so a renamed file is always under one name or both.

    A folder is open to us in between, since the call may have left it read-only.
    """
    changing_type = {one.name for one in written if one.now and one.then and is_folder(one.now) != is_folder(one.then)}
    going = [one for one in reversed(written) if one.then is None or one.name in changing_type]
    in_the_way = {one.name for one in going if changing_type & {one.name, *entries.folders_above(one.name)}}
    for one in written:
        if one.now and is_folder(one.now) and one.now.mode is not None and ~one.now.mode & OPEN_TO_US:
            entries.set_mode(one.name, one.now.mode | OPEN_TO_US)
    for one in (one for one in going if one.name in in_the_way):
        _remove(files, one)
    for one in written:
        _put(files, replace(one, now=None) if one.name in in_the_way else one)
    for one in (one for one in going if one.name not in in_the_way):
        _remove(files, one)
    for one in reversed(written):
        if one.then and is_folder(one.then) and one.then.mode is not None:
            entries.set_mode(one.name, one.then.mode)


def _put(files: FileRecord, one: Reversal) -> None:
    if one.then is None or (is_folder(one.now) and is_folder(one.then)):
        return
    content, mode = files.contents.of(one.name, one.then), one.then.mode
    _require_as_compared(files, one)
    entry = replace(one.then, mode=mode | OPEN_TO_US) if is_folder(one.then) and mode is not None else one.then
    entries.put(files.folder, one.name, entry, content)


def _remove(files: FileRecord, one: Reversal) -> None:
    _require_as_compared(files, one)
    entries.remove(files.folder, one.name)


def _require_as_compared(files: FileRecord, one: Reversal) -> None:
    if not _is_as_compared(files, one):
        raise ToolError(f"{storable(one.name)} was changed at that moment, so it was left alone.")


def _is_as_compared(files: FileRecord, one: Reversal) -> bool:
    now = entries.look(files.folder, one.name)
    if is_same(now, one.now) or (is_folder(now) and is_folder(one.now)):
        return True
    # A file's times also move when another of its hard links goes.
    content = entries.read(files.folder, one.name, now) if now and is_file(now) else None
    return now is not None and content is not None and is_same(now.holding(content), one.now)
