"""The message catalogues. `make messages` runs this, to list what the source marks and compile what is translated."""

import io
from contextlib import redirect_stderr
from pathlib import Path

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from django.utils.translation.template import templatize

from approvals.rules.shipped import shipped_rules
from memory.skills import description, phrases

ROOT = Path(__file__).parent.parent
CATALOGUES = sorted((ROOT / "taskagent/locale").glob("*/LC_MESSAGES/django.po"))
KEYWORDS = {name + ending: spec for name, spec in DEFAULT_KEYWORDS.items() for ending in ("", "_lazy", "_noop")}
KEYWORDS |= {"say": None}
SKILL_TABLES = [
    *(phrases.OPERATORS, phrases.FUNCTIONS, phrases.BACKWARDS, phrases.MACROS, phrases.OF_A_STEP),
    *(phrases.CLOCK, description.KINDS),
]


def marked() -> set[tuple[str | None, str | tuple[str, str]]]:
    """Each message with its context. One with a plural is a pair."""
    packages = ("approvals", "bounded", "memory", "taskagent")
    sources = [source for package in packages for source in _read_all(package, "*.py")]
    for template in (*_read_all("templates", "*.html"), *_read_all("templates", "*.txt")):
        sources.append("\n".join(map(str.lstrip, templatize(template).splitlines())))  # Babel reads it as Python
    found = {one for source in sources for one in _extracted(source, KEYWORDS)}
    found |= {(None, rule[field]) for rule in shipped_rules() for field in ("name", "why")}
    of_skills = [*description.MONTHS, description.STEP, *(text for table in SKILL_TABLES for text in table.values())]
    for source in _read_all("memory/skills", "*.py"):
        of_skills += [message for _, message in _extracted(source, {"words": None})]
    return found | {("skill", message) for message in of_skills}


def read(path: Path) -> Catalog:
    with path.open("rb") as file:
        return pofile.read_po(file, abort_invalid=True)


def compiled(catalogue: Catalog) -> bytes:
    mofile.write_mo(file := io.BytesIO(), catalogue)
    return file.getvalue()


def update(path: Path) -> None:
    """Sorted, and with no line numbers or fresh dates, so that only a change of wording changes the file."""
    catalogue = read(path)
    wanted = marked()
    for message in list(catalogue)[1:]:
        if (message.context, message.id) not in wanted:
            catalogue.delete(message.id, message.context)
    for context, message in wanted:
        if catalogue.get(message, context) is None:
            catalogue.add(message, ("",) * catalogue.num_plurals if isinstance(message, tuple) else "", context=context)
    with path.open("wb") as file:
        pofile.write_po(file, catalogue, width=0, no_location=True, sort_output=True)
    path.with_suffix(".mo").write_bytes(compiled(read(path)))


def _read_all(folder: str, pattern: str) -> list[str]:
    return [path.read_text("utf-8") for path in (ROOT / folder).rglob(pattern)]


def _extracted(source: str, keywords: dict) -> list[tuple[str | None, str | tuple[str, str]]]:
    with redirect_stderr(io.StringIO()):  # Babel also warns of an f-string that is only a message's value
        return [(context, text) for _, text, _, context in extract("python", io.BytesIO(source.encode()), keywords)]


if __name__ == "__main__":
    for path in CATALOGUES:
        update(path)
        untranslated = sum(not all(one.string if one.pluralizable else [one.string]) for one in read(path))
        print(f"{path.relative_to(ROOT)}: {untranslated} to translate")
