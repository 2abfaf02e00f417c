"""Skills as files: YAML with a document for each, and the SKILL.md of Agent Skills."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.masking import masked
from memory.library import checked
from memory.models import Memory, Skill, SkillVersion
from memory.skills import agent_skill
from memory.skills.parse import parse
from taskagent.accounts.models import Account
from taskagent.curation.skills import import_skills
from taskagent.spreadsheets.encoding import decode

MAX_BYTES = 5 * 2**20
MAX_SKILLS = 2000
SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?$\n?", re.MULTILINE)
CONTENT = re.compile(r"^(?!%|\.\.\.\s*$)[^\S\n]*[^\s#]", re.MULTILINE)
LINE_NUMBER = re.compile(r"(?<=^Line )[0-9]+|(?<=again on line )[0-9]+")

File = tuple[str, bytes]  # its name and its content


def import_files(files: Sequence[File], by: Account | None) -> str:
    """All of their skills, or none. Says what changed."""
    sources = _sources(files)
    before = dict(Skill.objects.values_list("name", "current"))
    versions = import_skills(list(sources.values()), by)
    added = len(sources.keys() - before.keys())
    unchanged = sum(before.get(version.skill.name) == version.pk for version in versions)
    counts = {"added": added, "changed": len(versions) - added - unchanged, "unchanged": unchanged}
    return _("Skills added: %(added)d. Changed: %(changed)d. Already the same: %(unchanged)d.") % counts


def export_yaml(skills: Iterable[Skill]) -> str:
    """With all that they call, so that the file works elsewhere."""
    return "---\n".join(version.source for version in _with_called(skills))


def export_agent_skill(skill: Skill) -> str:
    first, *called = (version.definition for version in _with_called([skill]))
    return str(masked(agent_skill.for_skill(first, {one.name: one for one in called})))


def export_procedure(procedure: Memory) -> str:
    title = procedure.task_type or _("Procedure %d") % procedure.pk
    return str(masked(agent_skill.for_procedure(title, procedure.text)))


def _with_called(skills: Iterable[Skill]) -> list[SkillVersion]:
    found = {skill.name: skill.current for skill in skills if skill.current}
    latest = list(found.values())
    while wanted := {name for version in latest for name in version.definition.calls} - found.keys():
        latest = list(SkillVersion.objects.filter(current_of__name__in=wanted).order_by("current_of__name"))
        found |= {version.definition.name: version for version in latest}
    return list(found.values())


def _sources(files: Sequence[File]) -> dict[str, str]:
    """By name. Two exports may hold the same called skill."""
    if sum(len(content) for _name, content in files) > MAX_BYTES:
        raise ValidationError(_("Import at most %d MB at a time.") % (MAX_BYTES // 2**20))
    found = ((file, line, document) for file, content in files for line, document in _documents(file, content))
    documents = list(islice(found, MAX_SKILLS + 1))
    if len(documents) > MAX_SKILLS:
        raise ValidationError(_("Import at most %d skills at a time.") % MAX_SKILLS)
    sources: dict[str, str] = {}
    for file, line, document in documents:
        source = _checked(file, line, document)
        if sources.setdefault(name := parse(source).name, source) != source:
            words = _("%(file)s: Line %(line)d: another skill of this import is also named %(name)s.")
            raise ValidationError(words % {"file": file, "line": line, "name": name})
    return sources


def _documents(file: str, content: bytes) -> Iterator[tuple[int, str]]:
    """Each with its first line. Splitting the text, and not its values, keeps people's comments."""
    decoded = decode(content)
    if decoded is None:
        raise ValidationError(_("%s is not text. Save it as YAML.") % file)
    text, line = re.sub(r"\r*\n|\r", "\n", decoded[0]), 1
    if not CONTENT.search(SEPARATOR.sub("", text)):
        raise ValidationError(_("%s has no skills.") % file)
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
