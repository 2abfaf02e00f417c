"""Who may write to whom, and so who has which tools for it. The re-check is no member, and hears from nobody."""

from taskagent.teams.plan.definition import TeamDefinition

SEND, TO_LEAD, WAIT = "send_message", "write_to_lead", "wait_for_message"


def partners(team: TeamDefinition, name: str) -> set[str]:
    """It is enough that either names the other."""
    if name not in team.members:
        return set()
    if team.shape == "mesh":
        return set(team.members)
    return {*team.members[name].talks_to, *(other for other, one in team.members.items() if name in one.talks_to)}


def message_tools(team: TeamDefinition, name: str) -> list[str]:
    is_granted = {SEND: bool(partners(team, name)), TO_LEAD: team.shape != "mesh", WAIT: True}
    return [tool for tool in is_granted if is_granted[tool] and name in team.members]
