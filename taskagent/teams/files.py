"""Teams as YAML files, with a document for each."""

from collections.abc import Iterable, Sequence

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from taskagent.accounts.models import Account
from taskagent.curation.yaml_files import File, Reader
from taskagent.teams.library import checked, import_teams
from taskagent.teams.models import Team
from taskagent.teams.plan.parse import parse

MAX_BYTES = 2**20
MAX_TEAMS = 100
READER = Reader(
    checked,
    name_of=lambda source: parse(source).name,
    max_bytes=MAX_BYTES,
    max_documents=MAX_TEAMS,
    too_many=gettext_lazy("Import at most %d teams at a time."),
    has_none=gettext_lazy("%s has no teams."),
    named_twice=gettext_lazy("%(file)s: Line %(line)d: another team of this import is also named %(name)s."),
)


def import_files(files: Sequence[File], by: Account | None) -> str:
    """All of their teams, or none. Says what changed."""
    sources = READER.read(files)
    before = dict(Team.objects.values_list("name", "current"))
    versions = import_teams(list(sources.values()), by)
    added = len(sources.keys() - before.keys())
    unchanged = sum(version.pk in before.values() for version in versions)
    counts = {"added": added, "changed": len(versions) - added - unchanged, "unchanged": unchanged}
    return _("Teams added: %(added)d. Changed: %(changed)d. Already the same: %(unchanged)d.") % counts


def export_yaml(teams: Iterable[Team]) -> str:
    return "---\n".join(team.version.source for team in teams)
