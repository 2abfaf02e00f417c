"""Gets a script's syntax tree from tree-sitter, with a bound on the work."""

import threading
from itertools import count

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from approvals.analysis.limits import TooLargeError

BASH = Language(tree_sitter_bash.language())
CHUNK = 512
MAX_READS = 1_000  # ten times the longest script. Some malformed ones are read again from every character.


class Parsers(threading.local):
    """A parser keeps state while it works, so each thread has its own."""

    def __init__(self) -> None:
        self.bash = Parser(BASH)


PARSERS = Parsers()


def syntax_tree(source: str) -> Node:
    # One byte for each character keeps the tree's offsets valid in the text.
    data, reads = source.encode("ascii", "replace"), count()
    if len(data) <= CHUNK:
        return PARSERS.bash.parse(data).root_node
    tree = PARSERS.bash.parse(lambda start, _: data[start : start + CHUNK] if next(reads) < MAX_READS else b"")
    if next(reads) > MAX_READS:
        raise TooLargeError
    return tree.root_node
