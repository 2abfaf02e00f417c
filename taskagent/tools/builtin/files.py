"""The tools that read, list, write, delete and zip files, and what every tool that saves a file shares."""

import difflib
import hashlib
from collections.abc import Iterable
from io import BytesIO
from itertools import chain, islice
from pathlib import PurePosixPath
from stat import S_IFREG
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from approvals.analysis import Facts, Kind
from approvals.analysis.facts import combined
from approvals.analysis.names import file_read
from approvals.undoability import WHOLLY
from taskagent.plain_text import ENCODINGS, decode
from taskagent.tools import workspace
from taskagent.tools.documents.reading import DocumentError, format_of, named_format, read_document
from taskagent.tools.errors import LocalError, ToolError
from taskagent.tools.folder import Folder, check_size, clean_name, is_shared
from taskagent.tools.images.pictures import image_format, prepare
from taskagent.tools.schema import arguments, field, path_field
from taskagent.tools.tool import READS, Args, Grant, Inspection, PossibleFacts, Tool
from taskagent.tools.undo.files.changes import record_of_nothing, record_of_one_file

SAVES = {Kind.CREATE, Kind.WRITE}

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

MAX_ZIPPED_FILES = 200
MAX_ZIPPED_BYTES = 100 * 2**20


class ReadFile(Tool):
    name = "read_file"
    is_core = True
    possible_facts = PossibleFacts({Kind.READ}, READS)
    description = (
        "Reads a text file, or the text of a PDF, DOCX or .eml file, a part at a time, or shows an image. "
        "While `next_offset` is not null there is more."
    )
    schema = arguments(
        "path",
        path=path_field(),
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
        if image_format(content):
            return _image(name, content, int(args.get("page", 1)), grant)
        if format := format_of(name, content):
            text, about = _document_text(name, content, format, args)
        else:
            text, about = _plain_text(name, content, args)
        start, end = int(args["offset"]), int(args["offset"] + args["limit"])
        part = {"content": text[start:end], "length": len(text), "next_offset": end if end < len(text) else None}
        return {"path": name, **about, **part}


class ListFiles(Tool):
    name = "list_files"
    is_core = True
    possible_facts = PossibleFacts({Kind.READ})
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
    keywords = (
        "write save file draft report summary note memo letter document md txt json "
        "保存 写入 写一 写成 写个 文件 起草 报告 周报 月报 总结"
    )
    possible_facts = PossibleFacts(SAVES)
    description = "Saves text as a file in UTF-8, replacing any file of that name."
    schema = arguments(
        "path", "content", path=path_field(), content=field("string", "Content", "The whole text.", format="textarea")
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name = clean_name(args["path"])
        check_size(name, len(args["content"].encode()))
        present = present_content(folder, name)
        return Inspection(saving_facts(name, present), _preview(name, present, args["content"]), undoability=WHOLLY)

    def run(self, args: Args, grant: Grant) -> Any:
        return save(grant, clean_name(args["path"]), args["content"].encode())


class DeleteFile(Tool):
    name = "delete_file"
    keywords = "delete remove erase tidy clean 删除 删掉 清理"
    possible_facts = PossibleFacts({Kind.DELETE})
    description = "Deletes one file."
    schema = arguments("path", path=path_field())

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name = clean_name(args["path"])
        facts = Facts.of(Kind.DELETE, paths=[name], targets=[name])
        return Inspection(facts, _preview(name, folder.read(name), ""), undoability=WHOLLY)

    def run(self, args: Args, grant: Grant) -> Any:
        name = clean_name(args["path"])
        _keep_earlier(grant, name, grant.folder.read(name), None)
        grant.folder.delete(name)
        return {"deleted": name}


class Zip(Tool):
    name = "zip"
    keywords = "zip archive pack bundle compress 压缩 打包"
    possible_facts = PossibleFacts(SAVES, READS)
    description = "Packs files into one .zip file, under their own names."
    schema = arguments(
        "files",
        files=field("array", "Files", "What to pack.", items={"type": "string"}, minItems=1, maxItems=MAX_ZIPPED_FILES),
        path=path_field(default="files.zip"),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name, members, size = clean_name(args["path"]), file_names(args), 0
        if not name.lower().endswith(".zip") or name in members:
            raise ToolError(f"{name} must end in .zip, and not be one of the files to pack.")
        for member in members:
            if (size := size + len(folder.read(member))) > MAX_ZIPPED_BYTES:
                raise ToolError(f"The files come to more than {MAX_ZIPPED_BYTES // 2**20} MB.")
        return inspect_saving(folder, name, inspect_reading(folder, members))

    def run(self, args: Args, grant: Grant) -> Any:
        content, members = BytesIO(), file_names(args)
        with ZipFile(content, "w") as archive:
            for member in members:
                entry = ZipInfo(member)  # Undated, so that a repeated call finds its own file unchanged.
                entry.external_attr = (S_IFREG | 0o644) << 16
                archive.writestr(entry, grant.folder.read(member), ZIP_DEFLATED)
        return save(grant, clean_name(args["path"]), content.getvalue()) | {"files": members}


def present_content(folder: Folder, name: str) -> bytes | None:
    return folder.read(name) if folder.exists(name) else None


def fingerprint(content: bytes | None) -> str | None:
    """The hash of a file that a call would replace. A preview keeps it as `replaces`."""
    return None if content is None else hashlib.sha256(content).hexdigest()


def saving_facts(name: str, present: bytes | None) -> Facts:
    kind = Kind.CREATE if present is None and not is_shared(name) else Kind.WRITE
    return Facts.of(kind, paths=[name], targets=[name])


def inspect_reading(folder: Folder, names: Iterable[str]) -> Inspection:
    """Inspects a call that reads these files, and pins their present content."""
    pinned = {name: folder.pin(name) for name in names}
    return Inspection(combined([Facts.of(Kind.READ), *map(file_read, pinned)]), files=pinned)


def inspect_saving(folder: Folder, name: str, source: Inspection) -> Inspection:
    """Inspects a call that saves the file `name`, made from what `source` reads."""
    present = present_content(folder, name)
    preview = {"kind": "file", "path": name, "replaces": fingerprint(present)}
    return Inspection(
        saving_facts(name, present) | (source.facts or Facts()), preview, source.files, undoability=WHOLLY
    )


def save(grant: Grant, name: str, content: bytes) -> dict[str, Any]:
    """Writes a file, unless it has appeared or changed since the call was inspected."""
    present = present_content(grant.folder, name)
    if present != content:
        if grant.facts["kind"] == Kind.CREATE and saving_facts(name, present).kind != Kind.CREATE:
            raise ToolError(
                f"{name} exists now, and this call was only allowed to create it. Call again to replace it."
            )
        _keep_earlier(grant, name, present, content)
        grant.folder.write(name, content)
    elif grant.preview and grant.preview["replaces"] == fingerprint(present):
        # Otherwise an earlier attempt may have written it, and its record has the true earlier bytes.
        grant.keep(record_of_nothing(grant.folder))
    return {"path": name, "size": len(content)}


def file_names(args: Args) -> list[str]:
    return list(dict.fromkeys(map(clean_name, args["files"])))


def _keep_earlier(grant: Grant, name: str, present: bytes | None, content: bytes | None) -> None:
    """Keeps the record for an undo. Raises ToolError if the file is not as it was shown, before or after that."""
    is_as_shown = not grant.preview or grant.preview["replaces"] == fingerprint(present)
    if is_as_shown:
        grant.keep(record_of_one_file(grant.folder, name, present, content))
    if not is_as_shown or present_content(grant.folder, name) != present:
        raise ToolError(f"{name} has changed since this call was made, so it was left alone. Look at it again.")


def _image(name: str, content: bytes, page: int, grant: Grant) -> dict[str, Any]:
    picture = prepare(name, content, page)
    if picture.problem:
        raise LocalError(f"{name} cannot be read. {picture.problem}")
    grant.images.append(picture)
    return {"path": name, "format": image_format(content), "pages": picture.frames}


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
