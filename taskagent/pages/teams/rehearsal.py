"""A rehearsal, for a team's page and for the editor."""

from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _

from taskagent.pages.teams.graph import Node, draw
from taskagent.tasks.models import Agent
from taskagent.teams.models import TeamVersion
from taskagent.teams.plan.graph import CLAIMS
from taskagent.teams.rehearse import Part, rehearse


def rehearsal_of(version: TeamVersion, agent: Agent) -> dict[str, Any]:
    team, rehearsal = version.definition, rehearse(version, agent)
    nodes = [_node(part) for part in rehearsal.parts if part.name in team.members]
    if neutral := next((part for part in rehearsal.parts if part.name not in team.members), None):
        nodes.append(replace(_node(neutral), name=CLAIMS, label=_("Cross-check"), detail=_("Re-checks conflicts")))
    elif any(CLAIMS in others for others in rehearsal.graph.values()):
        nodes.append(Node(CLAIMS, _("Cross-check"), _("Compares the claims")))
    return {
        "definition": team,
        "rehearsal": rehearsal,
        "graph": draw(nodes, rehearsal.graph),
        "askers": [part.name for part in rehearsal.parts if part.asking],
    }


def _node(part: Part) -> Node:
    status = min(part.asking, key=lambda call: len(call.effects)).words if part.asking else ""
    tone = "pause" if status else "neutral"
    return Node(part.name, detail=part.member.role, status=status, tone=tone, url=f"#member-{part.name}")
