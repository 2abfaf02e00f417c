"""Finds every simple command that a script could run, by walking tree-sitter's syntax tree."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from approvals.analysis.facts import MAX_COMMANDS, MAX_DEPTH, TooLargeError
from approvals.analysis.shell.words import (
    Command,
    Scanner,
    UnparsedError,
    Word,
    conditional,
    loop_variable,
    simple_command,
)

BASH = Language(tree_sitter_bash.language())
CHUNK = 512
MAX_READS = 1_000  # ten times the longest script. Some malformed ones are read again from every character.
DELIMITER = re.compile(r"""(?P<bare>[\w.-]+)|'[\w. -]+'|"[\w. -]+"|\\[\w.-]+""")
QUOTES = "'\"\\"
CONTINUATIONS = ("pipeline", "&&", "||", "comment")
SIMPLE = {
    "command",
    "declaration_command",
    "unset_command",
    "variable_assignment",
    "variable_assignments",
    "test_command",
}
CHAINS = {"list", "pipeline", "negated_command"}
BLOCKS = {
    *("program", "subshell", "compound_statement", "do_group", "while_statement", "command_substitution"),
    *("if_statement", "elif_clause", "else_clause", "process_substitution"),
}
LINKS_OF_A_CHAIN = {"&&", "|", "|&"}
CHAIN_GOES_ON = re.compile(r"[ \t]*&&|\s*\Z")
GAP = re.compile(r"(?:[ \t\n]|\\\n)*")
COMMAND_END = re.compile(r"(?:[ \t]|\\\n)*(?:[;|)\n]|&(?!>)|\Z)|(?:\\\n)*[ \t](?:[ \t]|\\\n)*#")


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    understood: bool = True  # if not, the commands are only those that could be made out
    moves_surely: bool = True  # it is one chain of `&&`, so whatever follows a `cd` runs in that folder


@dataclass(frozen=True)
class Heredoc:
    body: Word
    command_end: int
    rest_of_line: list[Node]  # the tree puts `| sort` of `cat <<END | sort` inside the heredoc
    line_end: int


class _Parsers(threading.local):
    """A parser keeps state while it works, so each thread has its own."""

    def __init__(self) -> None:
        self.bash = Parser(BASH)


PARSERS = _Parsers()


class _Walker:
    def __init__(self, source: str, script: Script, depth: int, has_input: bool = False) -> None:
        self.source, self.script, self.depth = source, script, depth
        self.has_input = (
            [range(len(source))] if has_input else []
        )  # the stretches whose input comes from a pipe or a file
        self.scanner = Scanner(source, self._substitution, self._backticks)
        self.root = _syntax_tree(source)

    def read(self) -> None:
        self.script.understood &= not self.root.has_error and "\0" not in self.source
        self._expect_gaps(0, [self.root], len(self.source))
        self.script.moves_surely &= sum(node.type != "comment" for node in self.root.children) == 1
        self._visit(self.root)

    def _visit(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH or len(self.script.commands) >= MAX_COMMANDS:
            raise TooLargeError
        try:
            self._statement(node, redirects)
        except UnparsedError:
            self.script.understood = False
        self.depth -= 1

    def _statement(self, node: Node, redirects: Sequence[Node]) -> None:
        if node.type == "redirected_statement":
            self._redirected(node, redirects)
        elif node.type in CHAINS:
            self._chain(node, redirects)
        elif node.type in SIMPLE and not self.source.startswith("[[", node.start_byte):
            self._simple(node.start_byte, node.end_byte, redirects)
        else:
            if any("<" in self.source[each.start_byte : each.end_byte] for each in redirects):
                self.has_input.append(range(node.start_byte, node.end_byte))
            self._compound(node)
            if redirects:
                self._simple(node.end_byte, node.end_byte, redirects)

    def _redirected(self, node: Node, outer: Sequence[Node]) -> None:
        first, *rest = node.children
        if first.type.endswith("_redirect"):
            self._simple(node.start_byte, node.start_byte, [first, *rest, *outer])
        else:
            self._visit(first, [*rest, *outer])

    def _chain(self, node: Node, redirects: Sequence[Node]) -> None:
        """Visits a list or a pipeline. The tree gives a redirect to all of it, but the shell to its last command."""
        links = node.children
        while links[0].type == "list":
            links[:1] = links[0].children
        if pipe := next((link for link in links if link.type in ("|", "|&")), None):
            self.has_input.append(range(pipe.end_byte, node.end_byte))
        self._sequence(node.start_byte, links[:-1], links[-1].start_byte)
        self._visit(links[-1], redirects)

    def _compound(self, node: Node) -> None:
        if node.type == "test_command":
            self.script.commands.append(conditional(self.scanner, node.start_byte, node.end_byte))
        elif node.type == "for_statement":
            self._loop(node)
        elif node.type in ("case_statement", "case_item"):
            self._case(node)
        elif node.type == "file_redirect":
            self._simple(node.start_byte, node.end_byte, ())
        else:
            self.script.understood &= node.type in BLOCKS and not self.source.startswith("((", node.start_byte)
            self._sequence(node.start_byte, node.children, node.end_byte)

    def _loop(self, node: Node) -> None:
        *head, body = node.children
        last = next(child for child in reversed(head) if child.type not in (";", "comment"))
        self.script.commands.append(loop_variable(self.scanner, node.start_byte, last.end_byte))
        self._sequence(last.end_byte, [*head[head.index(last) + 1 :], body], node.end_byte)

    def _case(self, node: Node) -> None:
        children = node.children
        mark = next((child for child in children if child.type in ("in", ")")), None)
        if mark is None:
            raise UnparsedError
        list(self.scanner.tokens(node.start_byte, mark.start_byte, re.compile(r"[(|]")))
        self._sequence(mark.end_byte, children[children.index(mark) + 1 :], node.end_byte)

    def _sequence(self, start: int, nodes: Sequence[Node], end: int) -> None:
        self._expect_gaps(start, nodes, end)
        for node in nodes:
            if node.type == "comment":
                self.script.understood &= self.source[node.start_byte - 1 : node.start_byte] in " \t\n;"
            elif node.is_named:
                self._visit(node)
            else:
                self.script.moves_surely &= node.type in LINKS_OF_A_CHAIN

    def _expect_gaps(self, start: int, nodes: Sequence[Node], end: int) -> None:
        """Marks the script as not understood if the tree leaves out any text but blanks."""
        starts, ends = [start, *(node.end_byte for node in nodes)], [*(node.start_byte for node in nodes), end]
        self.script.understood &= all(GAP.fullmatch(self.source, *gap) for gap in zip(starts, ends, strict=True))

    def _simple(self, start: int, end: int, redirects: Sequence[Node]) -> None:
        heredoc: Heredoc | None = None
        if redirects and redirects[-1].type == "heredoc_redirect":
            heredoc = _read_heredoc(redirects[-1], self.scanner)
        end = heredoc.command_end if heredoc else redirects[-1].end_byte if redirects else end
        command = simple_command(self.scanner, start, end, heredoc.body if heredoc else None)
        has_input = command.has_input or any(start in stretch for stretch in self.has_input)
        self.script.commands.append(replace(command, has_input=True) if has_input else command)
        if command.program == "cd":
            self.script.moves_surely &= not has_input and bool(CHAIN_GOES_ON.match(self.source, end))
        if heredoc:
            self._sequence(end, heredoc.rest_of_line, heredoc.line_end)
        if not COMMAND_END.match(self.source, end):
            raise UnparsedError

    def _substitution(self, start: int) -> int:
        node = self.root.descendant_for_byte_range(start + 1, start + 2)
        if not (
            node and node.type in ("$(", "<(", ">(") and node.parent and node.parent.type.endswith("_substitution")
        ):
            raise UnparsedError
        opening, *inside, closing = node.parent.children
        if opening.type == ">(":
            self.has_input.append(range(opening.end_byte, closing.start_byte))
        with self._subshell():
            self._sequence(opening.end_byte, inside, closing.start_byte)
        return closing.end_byte

    def _backticks(self, source: str) -> None:
        with self._subshell():
            _Walker(source, self.script, self.depth, bool(self.has_input)).read()

    @contextmanager
    def _subshell(self) -> Iterator[None]:
        """A `cd` inside it holds only until it ends."""
        before = len(self.script.commands)
        yield
        self.script.moves_surely &= all(command.program != "cd" for command in self.script.commands[before:])


def parse(source: str, depth: int) -> Script:
    script = Script()
    _Walker(source, script, depth).read()
    return script


def _syntax_tree(source: str) -> Node:
    # One byte for each character keeps the tree's offsets valid in the text.
    data, reads = source.encode("ascii", "replace"), count()
    if len(data) <= CHUNK:
        return PARSERS.bash.parse(data).root_node
    tree = PARSERS.bash.parse(lambda start, _: data[start : start + CHUNK] if next(reads) < MAX_READS else b"")
    if next(reads) > MAX_READS:
        raise TooLargeError
    return tree.root_node


def _read_heredoc(node: Node, scanner: Scanner) -> Heredoc:
    """Raises UnparsedError unless the tree ends it where the shell would."""
    source = scanner.source
    line = [child for child in node.children if child.type not in ("heredoc_body", "heredoc_end")]
    own = next((index for index, child in enumerate(line) if child.type in CONTINUATIONS), len(line))
    opening = next((source[c.start_byte : c.end_byte] for c in line if c.type == "heredoc_start"), "")
    delimiter = DELIMITER.fullmatch(opening)
    line_end = source.find("\n", line[0].end_byte)
    if not delimiter or line_end < line[-1].end_byte:
        raise UnparsedError
    indent = r"\t*" if any(child.type == "<<-" for child in line) else ""
    closing = re.compile(f"^{indent}{re.escape(opening.strip(QUOTES))}$", re.MULTILINE).search(source, line_end)
    if not closing or closing.end() != node.end_byte:
        raise UnparsedError
    body = _heredoc_body(scanner, line_end + 1, closing.start(), expands=bool(delimiter["bare"]))
    return Heredoc(body, line[own - 1].end_byte, line[own:], line_end)


def _heredoc_body(scanner: Scanner, start: int, end: int, *, expands: bool) -> Word:
    text = scanner.source[start:end]
    if not expands:
        return Word(text)
    if "\\\n" in text:  # joined lines could spell the delimiter, or swallow it
        raise UnparsedError
    return scanner.heredoc(start, end)
