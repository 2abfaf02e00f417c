"""From YAML to a team whose parts agree, so that mistakes show on saving and not in the middle of a task."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from pydantic import ValidationError

from memory.skills.document import Document, FileKind, as_text
from memory.skills.errors import InvalidSkill, Mistake
from taskagent.teams.plan.checks import check_team
from taskagent.teams.plan.definition import TeamDefinition
from taskagent.teams.plan.errors import InvalidTeam
from taskagent.teams.plan.fit import check_fit
from taskagent.teams.plan.replies import WORDING

TEAM = FileKind("team", "a name, a description, a shape and members")
BAD_KEY = "a name starts with a letter, and has at most 60 letters, digits and underscores."


@lru_cache(maxsize=256)
def parse(source: str | bytes) -> TeamDefinition:
    """Raises InvalidTeam."""
    with _reading():
        document = Document(as_text(source, TEAM), TEAM)
    try:
        team = _fields(document)
        check_team(team)
        check_fit(team)
    except Mistake as mistake:
        raise InvalidTeam(str(document.error(mistake.place, str(mistake)))) from None
    return team


def clean(source: str | bytes) -> str:
    """The text to store, however an editor saved it. Raises InvalidTeam."""
    with _reading():
        return as_text(source, TEAM)


def _fields(document: Document) -> TeamDefinition:
    try:
        return TeamDefinition.model_validate(document.data)
    except ValidationError as error:
        # A misspelt field is also a missing one, and the misspelling is what has a line.
        first = min(error.errors(), key=lambda one: one["type"] != "extra_forbidden")
        if first["loc"][-1] == "[key]":
            raise Mistake(first["loc"][:-1], BAD_KEY) from None
        raise Mistake(first["loc"], WORDING.get(first["type"], f"{first['msg']}.")) from None


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InvalidSkill as error:
        raise InvalidTeam(str(error)) from None
