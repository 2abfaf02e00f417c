from taskagent.tasks.models.event import Event
from taskagent.tasks.models.note import Note
from taskagent.tasks.models.profiles import Agent, TaskType
from taskagent.tasks.models.step import Step
from taskagent.tasks.models.task import Task
from taskagent.tasks.models.worker import Worker

__all__ = ["Agent", "Event", "Note", "Step", "Task", "TaskType", "Worker"]
