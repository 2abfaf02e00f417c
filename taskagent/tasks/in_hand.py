"""What a worker knows from its own last steps, and need not read again. It lasts no longer than its lease."""

from dataclasses import dataclass, field

from memory.plan import Plan
from memory.skills.run import Done
from taskagent.tasks.models import Step, Task
from taskagent.tasks.working_memory.recent import PastTurn, as_turns, turns_after
from taskagent.tools.tool import Tool


@dataclass
class InHand:
    task: Task  # as this worker last read or left it
    tools: dict[str, Tool] | None = None  # good for the next prompt; a call that runs looks them up afresh
    latest: list[Step] = field(default_factory=list)  # those presented since the turns
    plan: Plan | None = None
    done: dict[int, tuple[Step, Done]] = field(default_factory=dict)  # a skill's settled steps, by number
    _turns: list[PastTurn] | None = None
    _nudges: int = 0  # when the turns were read; the runtime's own questions raise it

    def catch_up(self, locked: Task) -> bool:
        """Whether the task is as this worker left it. Anyone else who changes a step leaves an event."""
        is_untouched = (locked.last_seq, locked.epoch) == (self.task.last_seq, self.task.epoch)
        self.task = locked
        if not is_untouched:
            self.forget()
        return is_untouched

    def forget(self) -> None:
        self._turns, self.done = None, {}

    def next_step(self) -> Step | None:
        if self._known_turns is None:
            return self.task.next_step()
        return next((step for step in self.latest if step.is_open), None)

    def turns_after(self, number: int) -> list[PastTurn]:
        """For when no step is open."""
        known = self._known_turns
        turns = turns_after(self.task, number) if known is None else [*known, *as_turns(self.latest)]
        self._turns = [turn for turn in turns if turn.steps[0].number > number]
        self.latest, self._nudges = [], self.task.nudges
        return self._turns

    @property
    def _known_turns(self) -> list[PastTurn] | None:
        return self._turns if self._nudges == self.task.nudges else None
