"""Rows that have served their purpose, and belong to no task."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from taskagent.accounts import throttle
from taskagent.accounts.models import FailedSignIn, Link
from taskagent.notices.models import Notice

BATCH = 500


def count_leftovers(before: datetime) -> Counter[str]:
    return Counter({name: rows.count() for name, rows in _leftovers(before).items()})


def remove_leftovers(before: datetime) -> Iterator[Counter[str]]:
    for name, rows in _leftovers(before).items():
        while batch := list(rows.values_list("pk", flat=True)[:BATCH]):
            yield Counter({name: rows.filter(pk__in=batch).delete()[0]})


def _leftovers(before: datetime) -> dict[str, QuerySet[Any]]:
    now = timezone.now()
    return {
        "notices": Notice.objects.filter(created_at__lt=before, send_at=None),
        "expired sign-ins": Session.objects.filter(expire_date__lt=now),
        "expired links": Link.objects.filter(expires_at__lt=before),
        "failed sign-ins": FailedSignIn.objects.filter(at__lt=now - timedelta(minutes=throttle.MINUTES)),
    }
