from taskagent.teams.models.claim import Claim
from taskagent.teams.models.message import Message
from taskagent.teams.models.run import TeamRun
from taskagent.teams.models.subtask import Attempt, Subtask
from taskagent.teams.models.team import Team, TeamVersion

__all__ = ["Attempt", "Claim", "Message", "Subtask", "Team", "TeamRun", "TeamVersion"]
