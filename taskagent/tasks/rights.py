"""What a task may use. A member's contract is tested beside its agent's scopes, so it can only narrow them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from approvals.proposal import Proposal
from taskagent.tasks.models import Agent, Task


@dataclass(frozen=True)
class Rights:
    agent: Agent
    tools: Sequence[str] = ("*",)
    connections: Sequence[str] = ("*",)
    paths: Sequence[str] = ("*",)
    read_only: bool = False
    own_tier: str = Agent.Tier.STRONG
    caution: str = ""  # why each of its writes must ask a person

    @classmethod
    def of(cls, task: Task) -> "Rights":
        if task.driver == Task.Driver.TEAM:
            return cls(task.agent, tools=())
        return cls(task.agent, **task.rights or {})

    @property
    def tier(self) -> str:
        return self.own_tier if self.agent.tier == Agent.Tier.STRONG else self.agent.tier

    def may_use(self, tool: str) -> bool:
        # The shell sees the whole workspace, so it cannot be held to a part of it.
        return self.agent.may_use(tool) and _matches(tool, self.tools) and (tool != "shell" or "*" in self.paths)

    def may_reach(self, connection: str) -> bool:
        return self.agent.may_reach(connection) and _matches(connection, self.connections)


def within_rights(task: Task, proposal: Proposal) -> Proposal:
    """Tools, connections and paths are withheld beforehand. Whether a call only reads is known once it is analysed."""
    if proposal.problem or proposal.facts.read_only or not Rights.of(task).read_only:
        return proposal
    return replace(proposal, problem=f"This member may only read, and this call of {proposal.call.tool} may do more.")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
