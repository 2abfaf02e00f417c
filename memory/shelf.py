"""Each process keeps the skills parsed and indexed. One small query tells it whether another process changed them."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import connection
from django.db.models import Count, F, Max, QuerySet, Sum, Value

from memory.models import Skill, SkillVersion
from memory.skills.index import Index
from memory.words import is_telling, terms


@dataclass(frozen=True)
class Shelf:
    stamp: object
    versions: Mapping[str, SkillVersion]
    index: Index

    @cached_property
    def words(self) -> dict[str, set[str]]:
        """What each skill with a trigger is about."""
        skills = [version.definition for version in self.versions.values() if version.definition.triggers]
        return {one.name: set(filter(is_telling, terms(". ".join([one.description, *one.triggers])))) for one in skills}

    def needed_by(self, names: list[str]) -> dict[str, SkillVersion] | None:
        """These skills and all that they call, unless one is missing."""
        found: dict[str, SkillVersion] = {}
        wanted = list(names)
        for name in wanted:
            if name not in self.versions:
                return None
            if name not in found:
                found[name] = self.versions[name]
                wanted += sorted(found[name].definition.calls)
        return found


class Keeper:
    def __init__(self, skills: Callable[[], QuerySet[Skill]]) -> None:
        self._skills = skills
        self._shelf: Shelf | None = None
        self._lock = threading.Lock()

    def current(self) -> Shelf:
        with connection.cursor() as cursor:
            cursor.execute(*self._stamp_query)
            stamp = cursor.fetchone()
        with self._lock:
            if self._shelf is None or self._shelf.stamp != stamp:
                self._shelf = self._stock(stamp)
            return self._shelf

    @cached_property
    def _stamp_query(self) -> tuple[str, Any]:
        """Compiled once, since building it takes longer than running it."""
        # The squares tell apart two sets of versions whose ids add up alike.
        sums = {"ids": Sum("current_id"), "squares": Sum(F("current_id") * F("current_id"))}
        as_one = self._skills().order_by().values(group=Value(1))
        return as_one.annotate(count=Count("id"), changed=Max("changed_at"), **sums).query.sql_with_params()

    def _stock(self, stamp: object) -> Shelf:
        """A version never changes, so one that is already here keeps its parsed definition."""
        known = {(one.pk, one.created_at): one for one in (self._shelf.versions.values() if self._shelf else ())}
        stored = SkillVersion.objects.filter(current_of__in=self._skills()).order_by("skill__name")
        versions = [known.get((one.pk, one.created_at), one) for one in stored]
        index = Index([one.definition for one in versions if one.definition.triggers])
        return Shelf(stamp, {one.definition.name: one for one in versions}, index)


firing = Keeper(lambda: Skill.objects.firing())
hinting = Keeper(lambda: Skill.objects.offered().unsuspended().filter(state=Skill.State.HINT))
