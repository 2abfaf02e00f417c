"""What a task can reach: tools, connections, and what other requesters' tasks have taught."""

from collections.abc import Collection
from functools import cache

from memory.scope import ANYTHING, Reach
from taskagent.accounts.models import Account
from taskagent.tasks.models import Step, Task
from taskagent.tasks.rights import Rights
from taskagent.tools.catalogue import offers
from taskagent.tools.models import Connection


def confined_to(submitter: Account, requester: Account) -> int | None:
    """The requester whose tasks alone may shape this one. None if both may see every task anyway."""
    return None if submitter.is_operator and requester.is_operator else requester.pk


def reach_of(task: Task) -> Reach:
    """It asks no MCP server, so it may run under a lock. What an outside agent has is not known."""
    if task.is_outside:
        return ANYTHING
    rights = Rights.of(task)
    return Reach(
        has_tool=cache(lambda name: rights.may_use(name) and offers(name, rights.may_reach)),
        has_connection=cache(lambda name: rights.may_reach(name) and Connection.objects.filter(name=name).exists()),
    )


def reach_with(task: Task, tools: Collection[str]) -> Reach:
    """For a caller that has the task's tools at hand. It costs no query."""
    return Reach(tools.__contains__, Rights.of(task).may_reach)


def connection_of(step: Step) -> str:
    """The name of the database or the HTTP host that it went to, or else empty."""
    destination = step.action.revision.destination or {}
    return str(destination["name"]) if destination.get("kind") in (Connection.Kind.SQL, Connection.Kind.HTTP) else ""
