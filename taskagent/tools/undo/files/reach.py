"""Which files in the workspace a command may change, and which the calls that overlap it may."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, Self

from django.conf import settings
from django.db.models import Min, Q
from django.utils import timezone

from approvals.analysis import Facts, Flag, Kind
from approvals.models import Action, Revision
from approvals.models.action import HARMLESS
from taskagent.tools.folder import SHARED
from taskagent.tools.models import Connection
from taskagent.tools.undo.files.entries import TOP, folders_above

# These change only the files that they are given, which the analysis lists as targets.
PLAIN_PROGRAMS = {
    *("cat", "cp", "cut", "echo", "false", "grep", "head", "ls", "mkdir", "mv", "printf", "rm", "rmdir"),
    *("sleep", "tail", "tee", "touch", "tr", "true", "truncate", "wc"),
}
UNRESOLVED = re.compile(r"[$`{~\\]|\[[:^]|^/|(?:^|/)\.\.?(?:/|$)")  # in a path that only the shell can work out
# With other options than these, cp and mv may make backups or links, which are not among their targets.
UNUSUAL_OPTION = re.compile(r"[$`{]|(?<!\S)-(?![afnprRv]+\s)")
GLOB = re.compile(r"[*?[]")
MAX_FOLDERS = 10
BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")


class Names:
    """Some paths and globs. Each stands for all below it too, and for the folders that lead to it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = set(map(posixpath.normpath, paths))
        self._above = {above for path in self.paths for above in folders_above(path)}
        self._globs = [path.split("/") for path in self.paths if GLOB.search(path)]

    def __contains__(self, name: object) -> bool:
        assert isinstance(name, str)
        if name in self._above or not self.paths.isdisjoint((name, *folders_above(name), TOP)):
            return True
        return any(all(map(_matches, name.split("/"), glob)) for glob in self._globs)


@dataclass(frozen=True)
class Reach:
    """What one or more calls may change, as far as their facts tell."""

    targets: Names
    places: Names  # those, and where the commands that are not plain work
    is_plain: bool  # if not, it may be anything

    @classmethod
    def of(cls, commands: Sequence[Facts], files: Iterable[str] = ()) -> Self:
        targets = [*files, *chain.from_iterable(map(_targets_of_command, commands))]
        unclear = [facts for facts in commands if not _is_plain(facts)]
        return cls(Names(targets), Names([*targets, *(path for one in unclear for path in one.paths)]), not unclear)


@dataclass(frozen=True)
class Moment:
    """The start of a command, from which the calls that overlap it are found."""

    at: datetime
    running: list[int]
    first_open: int  # no earlier action can start later, and this keeps the search off the rest of the table

    @classmethod
    def now(cls) -> Self:
        at, still_open = timezone.now(), Action.objects.filter(status__in=Action.OPEN)
        running = list(still_open.filter(status=Action.Status.RUNNING).values_list("pk", flat=True))
        return cls(at, running, min([still_open.aggregate(first=Min("pk"))["first"] or 0, *running]))

    def others_since(self, task_id: int) -> Reach:
        ran = Action.objects.filter(Q(started_at__gte=self.at) | Q(pk__in=self.running), pk__gte=self.first_open)
        ours = ran.filter(step__caller=None).exclude(step__task=task_id)
        calls = Revision.objects.filter(action__in=ours).order_by("number")
        rows = calls.values_list("action", "action__tool", "facts", "destination")
        writes = list({pk: (tool, Facts.from_json(facts), to) for pk, tool, facts, to in rows}.values())
        writes = [write for write in writes if not write[1].kinds <= HARMLESS]
        files = (name for write in writes if write[0] != "shell" for name in _targets_of_call(*write))
        return Reach.of([facts for tool, facts, _ in writes if tool == "shell"], files)


def _matches(part: str, pattern: str) -> bool:
    """It may have been quoted, so a pattern also stands for itself."""
    return part == pattern or fnmatchcase(part, pattern)


def changes_only_its_targets(command: str, facts: Facts) -> bool:
    """Whether that is sure, as long as no path that it names leads through a link."""
    unquoted = re.sub(r"""['"\\]""", "", command)
    return _is_plain(facts) and not (facts.programs & {"cp", "mv"} and UNUSUAL_OPTION.search(f"{unquoted} "))


def _is_plain(facts: Facts) -> bool:
    """Whether a command has only plain programs, and its targets are written out."""
    is_understood = Kind.UNKNOWN not in facts.kinds and Flag.DYNAMIC not in facts.flags
    return is_understood and facts.programs <= PLAIN_PROGRAMS and not any(map(UNRESOLVED.search, facts.targets))


def _targets_of_command(facts: Facts) -> set[str]:
    """The analysis gives a target as it is written, so after a `cd` it may lie in any folder that is named."""
    folders = sorted(facts.paths - facts.targets)[:MAX_FOLDERS] if "cd" in facts.programs else []
    return {posixpath.join(folder, target) for folder in ("", *folders) for target in facts.targets}


def _targets_of_call(tool: str, facts: Facts, destination: Mapping[str, Any] | None) -> Iterable[str]:
    if destination is None:
        repositories = (f"{above}/.git" for name in facts.targets for above in folders_above(name))
        return {*facts.targets, *(repositories if tool in ("commit_edits", "undo") else ())}
    if destination["kind"] == Connection.Kind.SQL:
        return [_as_shared(destination["address"]) + suffix for suffix in ("", *BESIDE_A_DATABASE)]
    return map(_as_shared, facts.paths)


def _as_shared(path: str) -> str:
    """The name that a path has if it is in the workspace, as a SQLite file's or one given to an MCP server may be."""
    return posixpath.join(TOP, path.removeprefix(f"{settings.WORKSPACE}/").removeprefix(SHARED))
