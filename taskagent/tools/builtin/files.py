import difflib
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from approvals.analysis import Facts, Kind
from approvals.analysis.places import file_read
from taskagent.documents import DocumentError, format_of, named_format, read_document
from taskagent.plain_text import ENCODINGS, decode
from taskagent.tools import workspace
from taskagent.tools.builtin.reads import READS
from taskagent.tools.builtin.saving import SAVES, check_unchanged, fingerprint, present_content, save, saving_facts
from taskagent.tools.builtin.schema import arguments, field, path
from taskagent.tools.errors import LocalError, ToolError
from taskagent.tools.folder import Folder, check_size, clean_name
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

PAGE_CHARACTERS = 20_000
MAX_LISTED = 500
MAX_DIFF_LINES = 2_000  # difflib takes quadratic time
MAX_DIFF_CHARACTERS = 100_000
OTHER_FILES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "Read it with query_table."),
    **dict.fromkeys((".odt", ".pages", ".pptx", ".ppt"), "To be read, it must be saved as PDF."),
    ".msg": "To be read, it must be saved as .eml.",
    "": "If it is text after all, set encoding.",
}


class ReadFile(Tool):
    name = "read_file"
    repertoire = Repertoire({Kind.READ}, READS)
    description = (
        "Reads a text file, or the text of a PDF, DOCX or .eml file, a part at a time. "
        "While `next_offset` is not null there is more."
    )
    schema = arguments(
        "path",
        path=path(),
        offset=field("integer", "Start at", "How many characters to skip.", minimum=0, default=0),
        limit=field(
            "integer", "Length", "How many characters to read.", minimum=1, maximum=1_000_000, default=PAGE_CHARACTERS
        ),
        page=field("integer", "Page", "Only this page of a document.", minimum=1),
        encoding=field("string", "Encoding", "If the one that the result names was guessed wrong.", enum=ENCODINGS),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        return Inspection(Facts.of(Kind.READ) | file_read(clean_name(args["path"])))

    def run(self, args: Args, grant: Grant) -> Any:
        name = clean_name(args["path"])
        content = grant.folder.read(name)
        if format := format_of(name, content):
            text, about = _document_text(name, content, format, args)
        else:
            text, about = _plain_text(name, content, args)
        start, end = int(args["offset"]), int(args["offset"] + args["limit"])
        part = {"content": text[start:end], "length": len(text), "next_offset": end if end < len(text) else None}
        return {"path": name, **about, **part}


class ListFiles(Tool):
    name = "list_files"
    repertoire = Repertoire({Kind.READ})
    description = "Lists the task's own files, then the shared ones under workspace/, with their sizes in bytes."
    schema = arguments(prefix=field("string", "Starting with", "Only names that start with this.", default=""))

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        return Inspection(Facts.of(Kind.READ))

    def run(self, args: Args, grant: Grant) -> Any:
        shared = ((name, size) for name, size in workspace.sizes() if grant.folder.may_use(name))
        every = chain(grant.folder.sizes().items(), shared)
        matching = ({"path": name, "size": size} for name, size in every if name.startswith(args["prefix"]))
        files = list(islice(matching, MAX_LISTED + 1))
        return {"files": files[:MAX_LISTED], "truncated": len(files) > MAX_LISTED}


class WriteFile(Tool):
    name = "write_file"
    repertoire = Repertoire(SAVES)
    description = "Saves text as a file in UTF-8, replacing any file of that name."
    schema = arguments(
        "path", "content", path=path(), content=field("string", "Content", "The whole text.", format="textarea")
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name = clean_name(args["path"])
        check_size(name, len(args["content"].encode()))
        present = present_content(folder, name)
        return Inspection(saving_facts(name, present), _preview(name, present, args["content"]))

    def run(self, args: Args, grant: Grant) -> Any:
        return save(grant, clean_name(args["path"]), args["content"].encode())


class DeleteFile(Tool):
    name = "delete_file"
    repertoire = Repertoire({Kind.DELETE})
    description = "Deletes one file."
    schema = arguments("path", path=path())

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name = clean_name(args["path"])
        return Inspection(Facts.of(Kind.DELETE, paths=[name], targets=[name]), _preview(name, folder.read(name), ""))

    def run(self, args: Args, grant: Grant) -> Any:
        name = clean_name(args["path"])
        check_unchanged(grant, name, grant.folder.read(name))
        grant.folder.delete(name)
        return {"deleted": name}


def _document_text(name: str, content: bytes, format: str, args: Args) -> tuple[str, dict[str, Any]]:
    try:
        document = read_document(content, format, args.get("encoding"))
    except DocumentError as error:
        raise LocalError(f"{name} cannot be read. {error}") from None
    if args.get("page", 1) > len(document.pages):
        raise LocalError(f"{name} ends with page {len(document.pages)}.")
    text = document.page(int(args["page"])) if "page" in args else document.text
    return text, {"format": format, "pages": len(document.pages), "notes": document.notes}


def _plain_text(name: str, content: bytes, args: Args) -> tuple[str, dict[str, Any]]:
    decoded, named = decode(content, args.get("encoding")), named_format(name)
    if named and not (content and decoded):
        raise LocalError(f"{name} cannot be read. It is {'damaged, or of another format' if content else 'empty'}.")
    if decoded is None:
        kind, hint = args.get("encoding", "a"), OTHER_FILES.get(PurePosixPath(name).suffix.lower(), OTHER_FILES[""])
        raise ToolError(f"{name} is not {kind} text file. Its {len(content):,} bytes can be attached. {hint}")
    if args.get("page", 1) > 1:
        raise LocalError(f"{name} is plain text, and has no pages. Use offset.")
    notes = {"notes": [f"In spite of its name it is no {named} file, and was read as plain text."]} if named else {}
    return decoded[0], {"encoding": decoded[1], **notes}


def _preview(name: str, present: bytes | None, text: str) -> dict[str, Any]:
    decoded = decode(present or b"")
    before = (decoded[0] if decoded else f"({len(present or b''):,} bytes that are not text)\n").splitlines(True)
    after = text.splitlines(True)
    lines = difflib.unified_diff(before[:MAX_DIFF_LINES], after[:MAX_DIFF_LINES], name, name)
    diff = "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
    return {
        "kind": "diff",
        "path": name,
        "diff": diff[:MAX_DIFF_CHARACTERS],
        "truncated": len(diff) > MAX_DIFF_CHARACTERS or max(len(before), len(after)) > MAX_DIFF_LINES,
        "new": present is None,
        "replaces": fingerprint(present),
    }
