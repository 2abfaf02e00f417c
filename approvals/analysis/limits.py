"""Input past any of these limits is not analysed, and so never passes as a read."""

from approvals.analysis.facts import Facts, Flag, Kind

MAX_CHARACTERS = 50_000  # of one command or query
MAX_DEPTH = 32  # of brackets, compound commands, substitutions, wrappers or arguments
MAX_COMMANDS = 500  # in one script, or statements in one query
MAX_WORDS = 2_000  # in one shell call, counting again those that a wrapper passes on
MAX_MEANINGS = 2_000  # that variables, braces and `cd` add to the file names of one shell call
MAX_TOKENS = 5_000  # in one query
MAX_VALUES = 10_000  # in the arguments of one call
MAX_TEXT = 200_000  # characters in all the arguments of a tool that would pass as a read

TOO_LARGE = Facts.of(Kind.UNKNOWN, flags=[Flag.TOO_LARGE])


class TooLargeError(Exception):
    """Abandons an analysis that has passed a limit."""
