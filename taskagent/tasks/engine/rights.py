"""What a task may use: tools, connections, paths, and what other requesters' tasks have taught."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

from approvals.proposal import Proposal
from memory.entries.scope import ANYTHING, Reach
from taskagent.accounts.models import Account
from taskagent.tasks.models import Agent, Step, Task
from taskagent.tools.catalogue import offers
from taskagent.tools.mcp.names import is_served
from taskagent.tools.models import Connection


@dataclass(frozen=True)
class Rights:
    """The scopes of a task's agent. A member's contract is tested beside them, so it can only narrow them."""

    agent: Agent
    tools: Sequence[str] = ("*",)
    connections: Sequence[str] = ("*",)
    paths: Sequence[str] = ("*",)
    read_only: bool = False
    own_tier: str = Agent.Tier.STRONG
    caution: str = ""  # why each of its writes must ask a person
    is_undo: bool = False  # its inverse calls are a person's, and may use tools that the agent may not

    @classmethod
    def of(cls, task: Task) -> "Rights":
        if task.driver == Task.Driver.TEAM:
            return cls(task.agent, tools=())
        return cls(task.agent, is_undo=task.is_undo, **task.rights or {})

    @property
    def tier(self) -> str:
        return self.own_tier if self.agent.tier == Agent.Tier.STRONG else self.agent.tier

    def may_use(self, tool: str) -> bool:
        if self.is_undo and is_served(tool):
            return True
        # The shell sees the whole workspace, so it cannot be held to a part of it.
        return self.agent.may_use(tool) and _matches(tool, self.tools) and (tool != "shell" or "*" in self.paths)

    def may_reach(self, connection: str) -> bool:
        return self.agent.may_reach(connection) and _matches(connection, self.connections)


def within_rights(task: Task, proposal: Proposal) -> Proposal:
    """Gives the proposal a problem if a member that may only read would do more.

    Its other rights are applied earlier, by withholding tools, connections and paths.
    """
    if proposal.problem or proposal.facts.read_only or not Rights.of(task).read_only:
        return proposal
    return replace(proposal, problem=f"This member may only read, and this call of {proposal.call.tool} may do more.")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def confined_to(submitter: Account, requester: Account) -> int | None:
    """The requester whose tasks alone may teach this one. None if both accounts may see every task anyway."""
    return None if submitter.is_operator and requester.is_operator else requester.pk


def reach_of(task: Task) -> Reach:
    """The task's tools and connections, for choosing memories. It asks no MCP server, so it may run under a lock."""
    if task.is_outside:
        return ANYTHING
    config, rights = task.config, Rights.of(task)
    return Reach(
        has_tool=cache(lambda name: offers(config, name, rights)),
        has_connection=lambda name: rights.may_reach(name) and any(one.name == name for one in config.connections),
    )


def reach_with(task: Task, tools: Collection[str]) -> Reach:
    """As `reach_of`, for a caller that already has the names of the task's tools."""
    return Reach(tools.__contains__, Rights.of(task).may_reach)


def connection_of(step: Step) -> str:
    """The name of the database or the HTTP host that the step went to, or else empty."""
    destination = step.action.revision.destination or {}
    return str(destination["name"]) if destination.get("kind") in (Connection.Kind.SQL, Connection.Kind.HTTP) else ""
