from io import BytesIO
from stat import S_IFREG
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from taskagent.tools.builtin.file_tables import file_names
from taskagent.tools.builtin.reads import READS
from taskagent.tools.builtin.saving import SAVES, making, reading, save
from taskagent.tools.builtin.schema import arguments, field, path
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder, clean_name
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

MAX_FILES = 200
MAX_BYTES = 100 * 2**20


class Zip(Tool):
    name = "zip"
    repertoire = Repertoire(SAVES, READS)
    description = "Packs files into one .zip file, under their own names."
    schema = arguments(
        "files",
        files=field("array", "Files", "What to pack.", items={"type": "string"}, minItems=1, maxItems=MAX_FILES),
        path=path(default="files.zip"),
    )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        name, members, size = clean_name(args["path"]), file_names(args), 0
        if not name.lower().endswith(".zip") or name in members:
            raise ToolError(f"{name} must end in .zip, and not be one of the files to pack.")
        for member in members:
            if (size := size + len(folder.read(member))) > MAX_BYTES:
                raise ToolError(f"The files come to more than {MAX_BYTES // 2**20} MB.")
        return making(folder, name, reading(folder, members))

    def run(self, args: Args, grant: Grant) -> Any:
        content, members = BytesIO(), file_names(args)
        with ZipFile(content, "w") as archive:
            for member in members:
                entry = ZipInfo(member)  # Undated, so that a repeated call finds its own file unchanged.
                entry.external_attr = (S_IFREG | 0o644) << 16
                archive.writestr(entry, grant.folder.read(member), ZIP_DEFLATED)
        return save(grant, clean_name(args["path"]), content.getvalue()) | {"files": members}
