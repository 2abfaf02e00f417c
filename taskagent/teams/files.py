"""Teams as YAML files, with a document for each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account
from taskagent.curation.skill_files import CONTENT, LINE_NUMBER, SEPARATOR, File
from taskagent.spreadsheets.encoding import decode
from taskagent.teams.library import checked, import_teams
from taskagent.teams.models import Team
from taskagent.teams.plan.parse import parse

MAX_BYTES = 2**20
MAX_TEAMS = 100


def import_files(files: Sequence[File], by: Account | None) -> str:
    """All of their teams, or none. Says what changed."""
    sources = read_files(files)
    before = dict(Team.objects.values_list("name", "current"))
    versions = import_teams(list(sources.values()), by)
    added = len(sources.keys() - before.keys())
    unchanged = sum(version.pk in before.values() for version in versions)
    counts = {"added": added, "changed": len(versions) - added - unchanged, "unchanged": unchanged}
    return _("Teams added: %(added)d. Changed: %(changed)d. Already the same: %(unchanged)d.") % counts


def export_yaml(teams: Iterable[Team]) -> str:
    return "---\n".join(team.version.source for team in teams)


def read_files(files: Sequence[File]) -> dict[str, str]:
    """The text of each team, by name."""
    if sum(len(content) for _name, content in files) > MAX_BYTES:
        raise ValidationError(_("Import at most %d MB at a time.") % (MAX_BYTES // 2**20))
    found = ((file, line, document) for file, content in files for line, document in _documents(file, content))
    documents = list(islice(found, MAX_TEAMS + 1))
    if len(documents) > MAX_TEAMS:
        raise ValidationError(_("Import at most %d teams at a time.") % MAX_TEAMS)
    sources: dict[str, str] = {}
    for file, line, document in documents:
        source = _checked(file, line, document)
        if sources.setdefault(name := parse(source).name, source) != source:
            words = _("%(file)s: Line %(line)d: another team of this import is also named %(name)s.")
            raise ValidationError(words % {"file": file, "line": line, "name": name})
    return sources


def _documents(file: str, content: bytes) -> Iterator[tuple[int, str]]:
    """Each with its first line. Splitting the text, and not its values, keeps people's comments."""
    decoded = decode(content)
    if decoded is None:
        raise ValidationError(_("%s is not text. Save it as YAML.") % file)
    text, line = re.sub(r"\r*\n|\r", "\n", decoded[0]), 1
    if not CONTENT.search(SEPARATOR.sub("", text)):
        raise ValidationError(_("%s has no teams.") % file)
    for document in SEPARATOR.split(text):
        if CONTENT.search(document):
            yield line, document
        line += document.count("\n") + 1


def _checked(file: str, first_line: int, document: str) -> str:
    try:
        return checked(document)
    except ValidationError as error:
        cause = LINE_NUMBER.sub(lambda named: str(int(named[0]) + first_line - 1), error.messages[0])
        raise ValidationError(f"{file}: {cause}") from None
