"""The message catalogues. `make messages` runs this, to list what the source marks and compile what is translated."""

import ast
import io
import re
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, mofile, pofile
from django.utils.translation.template import templatize

from memory.skills import phrasebook, phrases, plain

ROOT = Path(__file__).parent.parent
CATALOGUES = sorted((ROOT / "taskagent/locale").glob("*/LC_MESSAGES/django.po"))
MARKERS = re.compile(r"_|say|n?p?gettext(_lazy|_noop)?")
LITERAL = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
IN_TEMPLATE = re.compile(rf"\b(?:_|n?p?gettext)\({LITERAL}(?:, {LITERAL})*")
SKILL_TABLES = [
    *(phrasebook.OPERATORS, phrasebook.FUNCTIONS, phrasebook.BACKWARDS, phrasebook.MACROS, phrasebook.OF_A_STEP),
    *(phrases.CLOCK, plain.KINDS),
]


def marked() -> set[tuple[str | None, str | tuple[str, str]]]:
    """Each message with its context. One with a plural is a pair."""
    sources = [path.read_text("utf-8") for path in _files(["approvals", "memory", "taskagent"], ["*.py"])]
    sources += [_as_python(path.read_text("utf-8")) for path in _files(["templates"], ["*.html", "*.txt"])]
    found = {one for source in sources for one in _calls(source, MARKERS)}
    of_skills = [*plain.MONTHS, plain.STEP, *(message for table in SKILL_TABLES for message in table.values())]
    for module in (phrases, plain):
        of_skills += [message for _, message in _calls(Path(module.__file__).read_text("utf-8"), re.compile("words"))]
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


def _files(folders: list[str], patterns: list[str]) -> Iterator[Path]:
    paths = (path for folder in folders for pattern in patterns for path in (ROOT / folder).rglob(pattern))
    return (path for path in paths if "migrations" not in path.parts)


def _as_python(template: str) -> str:
    return "\n".join(f"{call})" for call in IN_TEMPLATE.findall(templatize(template)))


def _calls(source: str, markers: re.Pattern) -> Iterator[tuple[str | None, str | tuple[str, str]]]:
    if not any(clue in source for clue in ("gettext", "_(", "say(", "words(")):
        return
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name = getattr(call.func, "id", getattr(call.func, "attr", ""))
        if markers.fullmatch(name) and call.args and isinstance(call.args[0], ast.Constant):
            texts = [argument.value for argument in call.args if isinstance(argument, ast.Constant)]
            context = texts.pop(0) if "pgettext" in name else None
            yield context, (texts[0], texts[1]) if name.startswith("n") else texts[0]


if __name__ == "__main__":
    for path in CATALOGUES:
        update(path)
        untranslated = sum(not all(one.string if one.pluralizable else [one.string]) for one in read(path))
        print(f"{path.relative_to(ROOT)}: {untranslated} to translate")
