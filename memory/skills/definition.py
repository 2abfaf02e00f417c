"""The fields of a skill."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from memory.skills.parameters import Parameter
from memory.skills.triggers import SLOT, Trigger, left_to_slots

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=60)]
Line = Annotated[str, Field(min_length=1, max_length=500)]


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    id: Name
    tool: str = Field(min_length=1, max_length=200)
    why: Line
    args: dict[str, Any] = {}
    keep: dict[Name, Any] = {}  # values worked out once the step is done, for later steps to name


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=100)
    description: Line
    task_type: str = Field("", max_length=100)
    triggers: list[Line] = Field(min_length=1, max_length=50)
    given_example: str = Field("", alias="example")
    parameters: dict[Name, Parameter] = {}
    steps: list[Step] = Field(min_length=1, max_length=200)
    result: str = Field(min_length=1)

    @property
    def example(self) -> str:
        """A goal that triggers it."""
        return self.given_example or SLOT.sub(lambda slot: str(self.parameters[slot[1]].default), self.triggers[0])

    def match(self, goal: str) -> dict[str, Any] | None:
        """The parameters that the goal gives to the trigger that spells out most of it."""
        readings = (trigger.match(goal) for trigger in self._compiled_triggers)
        return min((given for given in readings if given is not None), key=left_to_slots, default=None)

    @cached_property
    def _compiled_triggers(self) -> list[Trigger]:
        return [Trigger(pattern, self.parameters) for pattern in self.triggers]
