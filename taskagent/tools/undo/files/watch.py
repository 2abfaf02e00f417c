"""Finds what a shell command changes in the workspace.

A plain command, such as `rm` of a path, changes only what it names. Of any other, nothing tells beforehand which files
it will change. All that may change is kept before it starts, and that record is then replaced by one of what differs.
Others are not locked out meanwhile, since a slow command must hold up nobody's call.
"""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

from approvals.analysis import Facts
from approvals.analysis.shell import analyse_shell
from approvals.phrases import say
from approvals.undoability import Extent, Undoability, except_for, not_at_all
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.tool import Grant, only_reads
from taskagent.tools.undo.files import entries
from taskagent.tools.undo.files.changes import (
    MAX_KEPT_BYTES,
    MAX_KEPT_MB,
    Change,
    Contents,
    Doubt,
    FileRecord,
    repository_digests,
    within_budget,
)
from taskagent.tools.undo.files.entries import TOP, Entry, Listing, TooMany, Type, is_file, is_folder, is_same
from taskagent.tools.undo.files.reach import Moment, Names, Reach, changes_only_its_targets
from taskagent.tools.undo.record import NotKept, Record

MAX_HASHED_BYTES = 200 * 2**20  # of what a command wrote. Further files are known by their times
SETTING_OWNERS = {"chown", "chgrp", "setfacl", "setfattr"}
SETTING_MODES = {"chmod", "touch"}  # the sandbox cannot keep these from files outside


@dataclass(frozen=True)
class Scope:
    """What can be watched for a command, and kept. No file is read to find that out."""

    facts: Facts
    reach: Reach
    watched: Names
    listing: Listing
    is_complete: bool = True  # whether the command can change nothing in the workspace but what is watched

    @classmethod
    def of(cls, command: str, facts: Facts) -> Self:
        """What a plain command names. For another the whole workspace, or what it names if that has too much."""
        reach, named = Reach.of([facts]), Names(facts.paths | facts.targets)
        with suppress(TooMany, ToolError):
            if changes_only_its_targets(command, facts) and not _has_links(_listed(named)):
                return cls(facts, reach, reach.targets, _listed(reach.targets))
        with suppress(TooMany, ToolError):
            return cls(facts, reach, Names([TOP]), _listed(Names([TOP])))
        with suppress(TooMany, ToolError):
            return cls(facts, reach, reach.places, _listed(reach.places), is_complete=False)
        return cls(facts, reach, Names([]), Listing(), is_complete=False)

    @property
    def kept(self) -> list[str]:
        """The files whose bytes there is room for: its targets first, and then those where it works."""
        sizes = {name: entry.size for name, entry in self.listing.entries.items() if is_file(entry)}
        return within_budget(sizes, self.reach.targets, self.reach.places)

    @property
    def undoability(self) -> Undoability:
        if not self.is_complete and self.listing.entries.keys() <= {TOP}:
            return not_at_all(_too_many())
        gaps = self.lasting_gaps()
        if self.listing.closed:
            gaps.append(say("Some folders in the workspace cannot be read, so changes in them are not recorded."))
        if len(self.kept) < sum(map(is_file, self.listing.entries.values())):
            too_large = say(
                "The workspace holds more than {size} MB. The files that the command names are kept first, then the "
                "smallest. The others cannot be put back.",
                size=MAX_KEPT_MB,
            )
            gaps.append(too_large)
        return except_for(gaps)

    def lasting_gaps(self) -> list[str]:
        """Those that hold whatever the command turns out to change."""
        gaps, programs = [], self.facts.programs
        if not self.is_complete:
            gaps += [_too_many(), say("Only the paths that the command names are recorded.")]
        if programs & SETTING_OWNERS:
            gaps.append(say("Files’ owners and extended attributes are not put back."))
        if programs & SETTING_MODES and any(map(_may_be_outside, self.facts.targets)):
            gaps.append(say("Modes and times of files outside the workspace are not put back."))
        return gaps


class Watch:
    """Reads the files in its scope when it is made."""

    def __init__(self, scope: Scope, folder: Folder) -> None:
        self.scope, self.folder, self.contents = scope, folder, Contents()
        self.before = dict(scope.listing.entries)
        for name in scope.kept:
            if (content := entries.read(folder, name, self.before[name])) is not None:
                self.before[name] = self.contents.add(self.before[name], content)

    def record_beforehand(self) -> Record:
        """It stands only if the worker dies before the command has ended."""
        scope, changes = self.scope, [Change(name, entry, entry) for name, entry in self.before.items()]
        names = {"watched": scope.watched.paths, "closed": scope.listing.closed, "named": scope.reach.targets.paths}
        watch = {key: sorted(paths) for key, paths in names.items()}
        cut_off = say("The command was cut off, so a person must pick which of the changes since were its own.")
        return FileRecord(self.folder, changes, self.contents, watch=watch).as_record(
            [cut_off, *scope.undoability.gaps]
        )

    def record_afterwards(self, began: Moment, own_files: Iterable[Change] = ()) -> Record:
        gaps = self.scope.lasting_gaps()
        found, is_complete = changes_since(self.folder, self.before, self.scope.watched, self.scope.listing.closed)
        if not is_complete:
            gaps.append(say("Not all that the command added could be listed, so some of it stays."))
        others = began.others_since(self.folder.task_id) if found else Reach.of([])
        changes = [self._attributed(one, others) for one in found]
        if any(one.doubt == Doubt.OTHERS for one in changes):
            gaps.append(say("Some changes may be other work, done while the command ran. A person must pick those."))
        if any(is_file(one.before) and not self.contents.can_put_back(one.name, one.before) for one in changes):
            changes = [replace(one, doubt=Doubt.REMAINS) if self._may_be_remains(one) else one for one in changes]
        repositories = repository_digests(self.folder, {one.name for one in changes})
        return FileRecord(self.folder, [*changes, *own_files], self.contents, repositories).as_record(gaps)

    def _attributed(self, change: Change, others: Reach) -> Change:
        """The change, with any doubt that it is the command's."""
        ours, name = self.scope.reach, change.name
        if name in ours.targets:
            is_doubted = name in others.targets and not is_folder(change.after)
            return replace(change, doubt=Doubt.OTHERS) if is_doubted else change
        is_doubted = name in others.places or not (others.is_plain or name in ours.places)
        return replace(change, doubt=Doubt.OTHERS if is_doubted else Doubt.UNNAMED)

    def _may_be_remains(self, change: Change) -> bool:
        """After `mv` or `gzip` of a file that was not kept, undoing the rest would destroy its only copy."""
        return is_file(change.after) and change.doubt != Doubt.OTHERS


@contextmanager
def recording(command: str, grant: Grant) -> Iterator[list[Change]]:
    """Goes around a command, however that ends. Add the changes to the task's own files, and make them afterwards."""
    own_files: list[Change] = []
    if only_reads(grant) or (promise := grant.facts.get("undo", Extent.NOT)) == Extent.NOT:
        yield own_files
        return
    began, scope = Moment.now(), Scope.of(command, analyse_shell(command))
    if scope.undoability.extent not in (promise, Extent.WHOLLY):
        why = " ".join(scope.undoability.gaps)
        raise ToolError(f"The command was not run, as less of it could be undone than was promised. {why}")
    watch = Watch(scope, grant.folder)
    grant.keep(watch.record_beforehand())
    try:
        yield own_files
    finally:
        try:
            grant.keep(watch.record_afterwards(began, own_files))
        except NotKept as error:  # which would have the command run again
            raise NoAnswer(
                f"The command ran. {error} The task's own files are as they were, but changes to the workspace remain."
            ) from None


def changes_since(
    folder: Folder, before: Mapping[str, Entry], watched: Names, closed: Iterable[str]
) -> tuple[list[Change], bool]:
    """How the workspace differs from `before`, and whether all that is new could be found."""
    try:
        listing = entries.listing_of(watched, 2 * entries.MAX_ENTRIES)
    except (TooMany, ToolError):
        listing = Listing(dict(_still_there(before)), {TOP})
    changes, room, closed = [], MAX_HASHED_BYTES, set(closed)
    for name in sorted({*before, *listing.entries}, key=lambda name: (name not in before, name)):
        if closed and not closed.isdisjoint(entries.folders_above(name)):
            continue  # it may have been there all along
        earlier, now = before.get(name), listing.entries.get(name)
        # A kept file is read even if its times are the same, since some file systems count in seconds.
        is_worth_reading = (earlier and earlier.digest) or not is_same(earlier, now)
        if now and is_file(now) and is_worth_reading and now.size <= min(room, MAX_KEPT_BYTES):
            room, content = room - now.size, entries.read(folder, name, now)
            now = now if content is None else now.holding(content)
        if not is_same(earlier, now):
            changes.append(Change(name, earlier, now))
    return changes, listing.closed == closed


def _listed(names: Names) -> Listing:
    return entries.listing_of(names, entries.MAX_ENTRIES)


def _has_links(listing: Listing) -> bool:
    return any(one.type == Type.LINK or one.has_other_names for one in listing.entries.values())


def _still_there(names: Iterable[str]) -> Iterator[tuple[str, Entry]]:
    for name in names:
        with suppress(ToolError):
            if entry := entries.look_in_workspace(name):
                yield name, entry


def _may_be_outside(path: str) -> bool:
    return posixpath.isabs(path) or ".." in path.split("/")


def _too_many() -> str:
    return say("The workspace has more than {count} files and folders.", count=f"{entries.MAX_ENTRIES:,}")
