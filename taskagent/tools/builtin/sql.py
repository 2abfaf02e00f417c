from collections.abc import Sequence
from typing import Any

from approvals.analysis import Kind
from approvals.analysis.limits import MAX_CHARACTERS
from approvals.analysis.sql import analyse_sql
from approvals.proposal import Destination
from taskagent.tools.builtin import joining
from taskagent.tools.builtin.databases import Databases
from taskagent.tools.builtin.reads import READS, only_reads
from taskagent.tools.builtin.schema import arguments, field
from taskagent.tools.builtin.sql_preview import preview_write
from taskagent.tools.connections.database import MAX_ROWS
from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection
from taskagent.tools.tool import Args, Grant, Inspection, Repertoire, Tool

SECONDS = 60.0
KINDS = {*READS, Kind.UNKNOWN, Kind.WRITE, Kind.DELETE}


class Sql(Tool):
    name = "sql"
    repertoire = Repertoire(KINDS, KINDS, has_flags=True)

    def __init__(self, connections: Sequence[Connection], *, joins_files: bool) -> None:
        self.databases = Databases(connections)
        self.description = (
            f"Runs SQL on a database: {self.databases}. "
            f"A query returns up to {MAX_ROWS:,} rows. Several changes in one call succeed or fail together."
            + (f" {joining.DESCRIPTION}" if joins_files else "")
        )
        self.schema = arguments(
            "query",
            *self.databases.required,
            query=field("string", "Query", "SQL in the database's own dialect.", format="textarea", minLength=1),
            connection=self.databases.field,
            **(joining.FIELDS if joins_files else {}),
        )

    def inspect(self, args: Args, folder: Folder) -> Inspection:
        target = self.databases.chosen(args)
        if len(args["query"]) > MAX_CHARACTERS:
            raise ToolError(f"A query may have {MAX_CHARACTERS:,} characters at most. Send it in parts.")
        statements = target.statements(args["query"])
        facts = analyse_sql(args["query"], target.dialect)
        if facts.kinds <= READS and len(statements) > 1:
            raise ToolError("A call returns one result, so send each query in a call of its own.")
        if joining.is_join(args):
            return joining.inspect_join(args, facts, folder)
        if facts.kinds & {Kind.WRITE, Kind.DELETE} and not target.writable:
            raise ToolError(f"{target.name} is read-only. An admin can allow changes on its connection.")
        writes = target.writable and not facts.kinds <= READS
        return Inspection(facts, preview_write(target, statements) if writes else None)

    def destination(self, args: Args) -> Destination:
        return self.databases.destination(args)

    def run(self, args: Args, grant: Grant) -> Any:
        target = self.databases.chosen(args)
        if joining.is_join(args):
            return joining.run_join(args, target, grant.folder, SECONDS)
        statements = target.statements(args["query"])
        read_only = not target.writable or only_reads(grant)
        with target.transaction(read_only=read_only, seconds=SECONDS) as session:
            results = [session.execute(statement) for statement in statements]
        counts = [result["rows_affected"] for result in results if "rows_affected" in result]
        return results[-1] | ({"rows_affected": sum(counts)} if counts else {})
