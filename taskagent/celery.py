"""Celery only carries wake-ups. What is due, and who holds it, is in the database."""

import logging

from celery import Celery
from django.conf import settings

REDIS_OPTIONS = {
    # Each acknowledgement that fails in an outage keeps its prefetch slot, until the worker takes no more jobs.
    "ack_emulation": False,
    "max_retries": 0,
    "socket_connect_timeout": 2,
    "socket_keepalive": True,
    "socket_timeout": 5,
}
logger = logging.getLogger(__name__)

app = Celery("taskagent", broker=settings.REDIS_URL or "memory://localhost/", include=["taskagent.jobs"])
app.conf.update(
    beat_schedule={"sweep": {"task": "sweep", "schedule": 1, "options": {"expires": 5, "ignore_result": True}}},
    broker_connection_max_retries=None,
    broker_transport_options=REDIS_OPTIONS if settings.REDIS_URL else {"polling_interval": 0.01},
    task_default_queue="taskagent",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_prefetch_count_reduction=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
)


def enqueue(job: str, *args: int) -> bool:
    """Whether the broker took it."""
    try:
        app.send_task(job, args, ignore_result=True)
    except Exception as error:
        logger.warning("The broker did not take a wake-up, so the sweep will find it: %s", error)
        return False
    return True
