from taskagent.tasks.models.allowance import Allowance
from taskagent.tasks.models.brief import Brief, Template
from taskagent.tasks.models.budget import Budget
from taskagent.tasks.models.event import Event
from taskagent.tasks.models.note import Note, Variable
from taskagent.tasks.models.profiles import Agent, TaskType
from taskagent.tasks.models.purge import Purge
from taskagent.tasks.models.schedule import Schedule
from taskagent.tasks.models.step import Alias, Step
from taskagent.tasks.models.task import Task
from taskagent.tasks.models.vault import SealedSecrets
from taskagent.tasks.models.worker import Worker

__all__ = [
    "Agent",
    "Alias",
    "Allowance",
    "Brief",
    "Budget",
    "Event",
    "Note",
    "Purge",
    "Schedule",
    "SealedSecrets",
    "Step",
    "Task",
    "TaskType",
    "Template",
    "Variable",
    "Worker",
]
