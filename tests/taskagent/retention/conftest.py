from datetime import timedelta

import pytest
from django.utils import timezone

from taskagent.retention.tasks import ERRANDS
from taskagent.tasks.models import Task

LONG_AGO = timezone.now() - timedelta(days=100)


def age(*tasks):
    """As if they had ended long ago, and every job had seen to them."""
    Task.objects.filter(pk__in=[task.pk for task in tasks]).update(ended_at=LONG_AGO, **dict.fromkeys(ERRANDS))


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr("taskagent.retention.purge.REST_SECONDS", 0)
