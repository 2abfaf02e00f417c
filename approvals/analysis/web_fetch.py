"""Whether a coding agent's WebFetch asks one host for a page, and tells it next to nothing else."""

import re

from approvals.analysis.facts import NOTHING, Call, Facts, Flag
from approvals.analysis.names import ENCODED, LONGEST_PLAIN_URL

# No user, port, query, escape or letter outside ASCII, so every parser finds the same host.
PLAIN = re.compile(r"https://(?P<host>[A-Za-z0-9.-]+)(?:/[A-Za-z0-9._~/@:+()-]*)?(?:#[A-Za-z0-9._-]*)?")
ARGUMENTS = {"url", "prompt"}  # the prompt goes to the agent's model, and not to the host


def plain_fetch(call: Call, facts: Facts) -> Facts:
    """The flag, if the call earns it. It stays a send, since only a rule can say which hosts are trusted."""
    url = call.args.get("url")
    if not (call.cwd and call.tool == "WebFetch" and isinstance(url, str) and call.args.keys() <= ARGUMENTS):
        return NOTHING
    plain = len(url) <= LONGEST_PLAIN_URL and not ENCODED.search(url) and PLAIN.fullmatch(url)
    return Facts.of(flags=[Flag.PLAIN_FETCH]) if plain and facts.hosts == {plain["host"].lower()} else NOTHING
