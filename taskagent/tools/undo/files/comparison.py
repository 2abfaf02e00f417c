"""Compares a record of files with what is there now, and gives each its fate. Nothing here changes a file."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from approvals.phrases import say
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.files import entries
from taskagent.tools.undo.files.changes import Change, Doubt, FileRecord, repository_digests, repository_of
from taskagent.tools.undo.files.entries import OPEN_TO_US, Entry, TooMany, Type, is_file, is_folder, is_own, is_same
from taskagent.tools.undo.files.limits import Limits
from taskagent.tools.undo.files.reach import Names
from taskagent.tools.undo.files.watch import changes_since
from taskagent.tools.undo.record import Fate, keyed_digest

DOUBTS = {
    Doubt.UNNAMED: say("The command did not name it, but it changed while the command ran."),
    Doubt.OTHERS: say("It changed while the command ran, but that may have been other work."),
    Doubt.REMAINS: say("It may be all that is left of a file that cannot be put back."),
    Doubt.CUT_OFF: say("The command was cut off, so this change may be later work."),
}


@dataclass
class Reversal:
    """What an undo does about one name."""

    name: str
    now: Entry | None
    then: Entry | None  # before the call, and after the undo
    fate: Fate
    why: str = ""

    @cached_property
    def id(self) -> str:
        return keyed_digest([self.name, self.now and self.now.identity])

    @property
    def is_written(self) -> bool:
        return self.fate in (Fate.RESTORED, Fate.OVERWRITTEN)

    def contest(self, why: str, picked: Collection[str]) -> None:
        self.fate, self.why = Fate.OVERWRITTEN if self.id in picked else Fate.CONFLICT, why

    def block(self, why: str) -> None:
        if self.fate != Fate.UNCHANGED:
            self.fate, self.why = Fate.BLOCKED, why


class Comparison:
    def __init__(self, record: FileRecord, picked: Collection[str]) -> None:
        self.record, self.picked = record, set(picked)
        self.by_name: dict[str, Reversal] = {}

    def reversals(self) -> list[Reversal]:
        """By name, so a folder comes before what is in it."""
        changes = sorted(self._changes(), key=lambda change: change.name)
        self.by_name = {change.name: self._compare(change) for change in changes}
        for name, why in Limits.of(self.record.folder).refusals(changes):
            self.by_name[name].block(why)
        self._spare_open_databases()
        self._spare_repositories()
        self._spare_filled_folders()
        self._block_obstructed()
        self._spare_last_copies()
        self._spare_filled_folders()  # again, since that may have left more in them
        self._add_missing_folders()
        return sorted(self.by_name.values(), key=lambda one: one.name)

    def _changes(self) -> Iterator[Change]:
        """Of a command that was cut off, all that differs from its start. What it named and is gone can come back."""
        if not (watch := self.record.watch):
            yield from self.record.changes
            return
        before, named = {one.name: one.before for one in self.record.changes if one.before}, Names(watch["named"])
        for one in changes_since(self.record.folder, before, Names(watch["watched"]), watch["closed"])[0]:
            yield one if one.after is None and one.name in named else replace(one, doubt=Doubt.CUT_OFF)

    def _compare(self, change: Change) -> Reversal:
        try:
            now = self._look(change)
        except ToolError:
            return Reversal(change.name, change.after, change.before, Fate.BLOCKED, say("It cannot be read."))
        one = Reversal(change.name, now, change.before, Fate.RESTORED)
        if is_same(now, change.before):
            one.fate = Fate.UNCHANGED
        elif not self.record.contents.can_put_back(change.name, change.before):
            one.block(say("What it held was not kept."))
        elif not is_same(now, change.after) and not _is_half_undone(change, now):
            one.contest(say("It has changed since.") if now else say("It has been deleted since."), self.picked)
        elif change.doubt == Doubt.UNNAMED:
            one.why = DOUBTS[Doubt.UNNAMED]
        elif change.doubt:
            one.contest(DOUBTS[Doubt(change.doubt)], self.picked)
        return one

    def _look(self, change: Change) -> Entry | None:
        """A file is read only if its size leaves open whether it is as it was before or after the call."""
        now = entries.look(self.record.folder, change.name)
        sizes = [one.size for one in (change.before, change.after) if one and is_file(one) and one.digest]
        if now and is_file(now) and not now.digest and now.size in sizes:
            content = entries.read(self.record.folder, change.name, now)
            return now if content is None else now.holding(content)
        return now

    def _spare_open_databases(self) -> None:
        """SQLite keeps its latest changes beside the file, and would apply them to whatever file then has its name."""
        for one in self.by_name.values():
            if is_file(one.now) and not is_own(one.name) and one.fate not in (Fate.UNCHANGED, Fate.BLOCKED):
                family = [one.name, f"{one.name}-wal", f"{one.name}-journal"]
                if any(map(self._stays_as_it_is_now, family[1:])):
                    for name in filter(self.by_name.__contains__, family):
                        self.by_name[name].block(say("It is a database that is open. Close it, and undo again."))

    def _stays_as_it_is_now(self, name: str) -> bool:
        if one := self.by_name.get(name):
            return one.now is not None and one.fate in (Fate.CONFLICT, Fate.BLOCKED)
        try:
            return entries.look_in_workspace(name) is not None
        except ToolError:  # the name is too long
            return False

    def _spare_repositories(self) -> None:
        """A .git folder goes back whole or not at all. Anything between could lose the objects of later commits."""
        inside = defaultdict(list)
        for one in self.by_name.values():
            if git := repository_of(one.name):
                inside[git].append(one)
        if self.record.watch:  # all that differs is listed, so to pick it all is to go back whole
            for reversals in inside.values():
                if not all(one.is_written for one in reversals):
                    for one in filter(lambda one: one.is_written, reversals):
                        one.fate, one.why = Fate.CONFLICT, say("A .git folder goes back only if all of it is picked.")
            return
        rests = repository_digests(self.record.folder, self.by_name)
        doubted = {change.name for change in self.record.changes if change.doubt in (Doubt.OTHERS, Doubt.REMAINS)}
        for git, reversals in inside.items():
            is_untouched = rests[git] and rests[git] == self.record.repositories.get(git)
            is_whole = all(one.fate in (Fate.RESTORED, Fate.UNCHANGED) for one in reversals)
            if not (is_untouched and is_whole and doubted.isdisjoint(one.name for one in reversals)):
                why = say("Its repository holds other work by now, or was not kept whole. Use git to go back.")
                for one in reversals:
                    one.block(why)

    def _block_obstructed(self) -> None:
        for one in self.by_name.values():
            if one.then and not one.now and not all(map(self._can_hold, entries.folders_above(one.name))):
                one.block(say("A link or a file has taken the place of its folder."))

    def _can_hold(self, name: str) -> bool:
        one = self.by_name.get(name)
        entry = (one.then if one.is_written else one.now) if one else entries.look_in_workspace(name)
        return entry is None or is_folder(entry)

    def _spare_last_copies(self) -> None:
        """A renamed file is not removed if it cannot get its earlier name back."""
        left = (one for one in self.by_name.values() if one.fate in (Fate.CONFLICT, Fate.BLOCKED))
        stranded = {one.then.digest for one in left if one.then and one.then.size and one.then.digest}
        for one in self.by_name.values():
            if one.fate == Fate.RESTORED and one.now and one.now.digest in stranded and not repository_of(one.name):
                one.contest(say("It holds the earlier content of a file that is left as it is."), self.picked)

    def _spare_filled_folders(self) -> None:
        """A folder that the call made just stays if something else is in it."""
        for one in reversed(list(self.by_name.values())):
            if is_folder(one.now) and not is_folder(one.then) and self._stays_filled(one):
                if one.then is None:
                    del self.by_name[one.name]
                else:
                    one.block(say("A folder with other things in it has taken its place."))

    def _stays_filled(self, folder: Reversal) -> bool:
        try:
            inside = [self.by_name.get(name) for name in entries.children(folder.name, 2 * entries.MAX_ENTRIES)]
        except (TooMany, ToolError):
            return True
        return not all(one and one.is_written and one.then is None for one in inside)

    def _add_missing_folders(self) -> None:
        placed = [one.name for one in self.by_name.values() if one.is_written and one.then and not one.now]
        for name in set(chain.from_iterable(map(entries.folders_above, placed))):
            one = self.by_name.get(name)
            if not (one and one.is_written and one.then) and entries.look_in_workspace(name) is None:
                self.by_name[name] = Reversal(name, None, (one and one.then) or Entry(Type.FOLDER), Fate.RESTORED)


def _is_half_undone(change: Change, now: Entry | None) -> bool:
    """Whether it is as an undo leaves it between two of its steps."""
    if now is None:
        return bool(change.before and change.after) and is_folder(change.before) != is_folder(change.after)
    modes = [one.mode for one in (change.before, change.after) if one and is_folder(one) and one.mode is not None]
    return is_folder(now) and now.mode in [mode | OPEN_TO_US for mode in modes]
