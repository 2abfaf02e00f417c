"""The fields of a team."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from memory.skills.definition import Line, Name

MAX_MEMBERS = 50
MAX_SUBTASKS = 200
MAX_PRIORITY = 1000

Shape = Literal["pipeline", "orchestrator", "mesh"]
Tier = Literal["strong", "cheap"]
Schema = dict[str, Any]
Count = Annotated[int, Field(ge=1, le=10**9)]
Priority = Annotated[int, Field(ge=-MAX_PRIORITY, le=MAX_PRIORITY)]
Patterns = Annotated[list[Line], Field(max_length=100)]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Budget(Fields):
    """A limit that is left out is whatever the parent has left."""

    max_steps: Count | None = None
    max_tokens: Count | None = None
    max_cost: float | None = Field(default=None, ge=0.01, le=10**9)
    max_minutes: Count | None = None


class Member(Fields):
    role: Line
    goal: str = Field(default="${{ goal }}", pattern=r"\S", max_length=4000)
    for_each: Any = None
    inputs: dict[Name, Any] = {}
    needs: list[Name] = []
    input_schema: Schema = {}
    output: Schema = {}
    done: str = Field(default="", max_length=1000)
    check: str = ""
    retries: int = Field(default=1, ge=0, le=5)
    tools: Patterns = []
    paths: Patterns = ["*"]
    connections: Patterns = ["*"]
    read_only: bool = False
    tier: Tier = "cheap"
    budget: Budget = Budget()
    prohibitions: list[Line] = Field(default=[], max_length=20)
    priority: Priority = 0
    skill: str = Field(default="", pattern=r"^([a-z0-9][a-z0-9-]*)?$", max_length=100)
    fallback: str = ""
    talks_to: list[Name] = []  # they may write to it too. In a mesh, all talk to all

    @property
    def templates(self) -> dict[str, Any]:
        """The fields that are filled in before it starts."""
        return {"goal": self.goal, "for_each": self.for_each, "inputs": self.inputs}


class Lead(Fields):
    """It only coordinates, so it has no field for tools."""

    role: Line = "Splits the goal among the members, and merges what they find."
    tier: Tier = "strong"
    plan: Literal["fixed", "model"] = "fixed"
    max_subtasks: int = Field(default=20, ge=1, le=MAX_SUBTASKS)


class TeamDefinition(Fields):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=100)
    description: Line
    shape: Shape
    task_type: str = Field(default="", max_length=100)
    example: str = Field(default="", max_length=500)
    inputs: dict[Name, Any] = {}
    lead: Lead = Lead()
    members: dict[Name, Member] = Field(min_length=1, max_length=MAX_MEMBERS)
    recheck: Member | None = None
    parallel: int = Field(default=8, ge=1, le=100)
    until: str = ""
    max_messages: int = Field(default=100, ge=1, le=1000)
    result: str = ""

    @property
    def everyone(self) -> dict[str, Member]:
        """The members, and the neutral agent as `recheck`."""
        return self.members | ({"recheck": self.recheck} if self.recheck else {})

    def place_of(self, name: str) -> tuple[str, ...]:
        """Where one of `everyone` is in the YAML."""
        return ("members", name) if name in self.members else (name,)

    def stage_before(self, name: str) -> str | None:
        """Whose result a pipeline's stage gets as `previous`."""
        names = list(self.members)
        return names[names.index(name) - 1] if self.shape == "pipeline" and name in names[1:] else None
