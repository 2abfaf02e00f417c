"""Input past any of these limits is not analysed, and so never passes as a read."""

from approvals.analysis.facts import Facts, Flag, Kind

MAX_CHARACTERS = 50_000  # of one command or query
MAX_DEPTH = 32  # of brackets, compound commands, substitutions, wrappers or arguments
MAX_COMMANDS = 500  # in one shell call, counting those that others run
MAX_VALUES = 10_000  # in the arguments of one call

TOO_LARGE = Facts.of(Kind.UNKNOWN, flags=[Flag.TOO_LARGE])


class TooLargeError(Exception):
    """Abandons an analysis that has passed a limit."""
