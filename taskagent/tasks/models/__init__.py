from taskagent.tasks.models.background_call import BackgroundCall
from taskagent.tasks.models.brief import Brief, Template
from taskagent.tasks.models.bulk_rejection import BulkRejection
from taskagent.tasks.models.event import Event
from taskagent.tasks.models.housekeeping import JobState, Purge, Worker
from taskagent.tasks.models.inquiry import Inquiry
from taskagent.tasks.models.kept_record import KeptData, KeptRecord
from taskagent.tasks.models.profiles import Agent, Budget, TaskType
from taskagent.tasks.models.schedule import Schedule
from taskagent.tasks.models.seen_value import SeenValue
from taskagent.tasks.models.step import Alias, Allowance, Step
from taskagent.tasks.models.task import LockedTask, Task
from taskagent.tasks.models.usage import Usage
from taskagent.tasks.models.working_memory import Note, SealedSecrets, Variable

__all__ = [
    "Agent",
    "Alias",
    "Allowance",
    "BackgroundCall",
    "Brief",
    "Budget",
    "BulkRejection",
    "Event",
    "Inquiry",
    "JobState",
    "KeptData",
    "KeptRecord",
    "LockedTask",
    "Note",
    "Purge",
    "Schedule",
    "SealedSecrets",
    "SeenValue",
    "Step",
    "Task",
    "TaskType",
    "Template",
    "Usage",
    "Variable",
    "Worker",
]
