"""A call granted as a read is run without the right to write, in case the analysis was wrong."""

from approvals.analysis import Kind
from taskagent.tools.tool import Grant

READS = {Kind.READ, Kind.SECRET}


def only_reads(grant: Grant) -> bool:
    return set(grant.facts["kinds"]) <= READS
