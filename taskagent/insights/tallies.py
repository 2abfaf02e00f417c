"""The only way in which marks come and go, so that the tallies are always their sums."""

from collections import defaultdict
from collections.abc import Collection
from itertools import product
from operator import add, attrgetter

from django.db import connection, transaction

from taskagent.insights.models import AMOUNTS, ANY, Mark, Measure, Tally

SUMS = ("count", *AMOUNTS)
# The ORM's upsert can replace a value, but not add to it.
ADD = (
    f"INSERT INTO insights_tally ({', '.join(Tally.KEY + SUMS)}) VALUES ({', '.join('%s' for _ in Tally.KEY + SUMS)}) "
    f"ON CONFLICT ({', '.join(Tally.KEY)}) DO UPDATE SET "
    + ", ".join(f"{name} = insights_tally.{name} + excluded.{name}" for name in SUMS)
)
_amounts = attrgetter(*AMOUNTS)


def replace(old: Collection[Mark], new: Collection[Mark]) -> None:
    differences = _differences(old, new)
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        Mark.objects.filter(pk__in=[mark.pk for mark in old]).delete()
        Mark.objects.bulk_create(new)
        cursor.executemany(ADD, differences)


def _differences(old: Collection[Mark], new: Collection[Mark]) -> list[tuple[int | str, ...]]:
    sums: dict[tuple[int | str, ...], tuple[int, ...]] = defaultdict(lambda: (0,) * len(SUMS))
    for sign, marks in ((-1, old), (1, new)):
        for mark in marks:
            change = [sign * amount for amount in (1, *_amounts(mark))]
            label = "" if mark.measure == Measure.MISTAKE else mark.label  # there is no end to mistakes' keys
            what = (mark.week.isoformat(), str(mark.measure), label, str(mark.part))
            for whose in product((mark.agent_id, ANY), (mark.type_id, ANY)):
                sums[whose + what] = tuple(map(add, sums[whose + what], change))
    return [key + change for key, change in sums.items() if any(change)]
