from typing import Any

from taskagent.tasks.working_memory.note_tools import WorkingMemoryTool
from taskagent.tasks.working_memory.variables import LARGE, as_text, look_up
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.tool import Args, Grant

PIECE = 1000  # a longer line or item is paged in pieces
ROOM = LARGE - 500  # so that a page never becomes a variable itself


class ReadVariable(WorkingMemoryTool):
    name = "read_variable"
    description = "Reads part of a large result: a page of its rows, items or lines, after any selection and search."
    schema = arguments(
        "name",
        name=field("string", "Variable", "Its name."),
        select=field(
            "string", "Select", "JMESPath, such as rows[?total > `100`].name or sum(rows[].total).", default=""
        ),
        search=field("string", "Search", "Only the entries that contain this text, in any case.", default=""),
        offset=field("integer", "Start at", "How many entries to skip.", minimum=0, default=0),
        limit=field("integer", "Most entries", "Fewer come if they are long.", minimum=1, default=100),
    )

    def run(self, args: Args, grant: Grant) -> Any:
        entries = _entries(look_up(grant.folder.task_id, args["name"], args["select"]))
        wanted = args["search"].casefold()
        found = [entry for entry in entries if wanted in as_text(entry).casefold()] if wanted else entries
        page = _fitting(found[args["offset"] : args["offset"] + args["limit"]])
        end = args["offset"] + len(page)
        return {"total": len(found), "next_offset": end if end < len(found) else None, "entries": page}


def _entries(value: Any) -> list[Any]:
    match value:
        case {"rows": list(whole)} | list(whole):
            pass
        case {"content": str(text)} | str(text):
            whole = text.splitlines()
        case dict():
            whole = [{key: item} for key, item in value.items()]
        case _:
            whole = [value]
    return [piece for entry in whole for piece in _pieces(entry)]


def _pieces(entry: Any) -> list[Any]:
    text = as_text(entry)
    is_whole = len(text) <= (PIECE if isinstance(entry, str) else ROOM)
    return [entry] if is_whole else [text[start : start + PIECE] for start in range(0, len(text), PIECE)]


def _fitting(entries: list[Any]) -> list[Any]:
    used = 0
    for count, entry in enumerate(entries):
        used += len(as_text([entry]))
        if used > ROOM and count:
            return entries[:count]
    return entries
