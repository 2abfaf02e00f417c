"""Walks tree-sitter's syntax tree of a script, and collects every simple command that it could run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from approvals.analysis.limits import MAX_COMMANDS, MAX_DEPTH, TooLargeError
from approvals.analysis.shell.heredocs import Heredoc, read_heredoc
from approvals.analysis.shell.scanner import Scanner
from approvals.analysis.shell.simple import conditional, loop_variable, simple_command
from approvals.analysis.shell.tree import syntax_tree
from approvals.analysis.shell.words import Command, UnparsedError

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
GAP = re.compile(r"(?:[ \t\n]|\\\n)*")
COMMAND_END = re.compile(r"(?:[ \t]|\\\n)*(?:[;|)\n]|&(?!>)|\Z)|(?:\\\n)*[ \t](?:[ \t]|\\\n)*#")


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    understood: bool = True  # if not, the commands are only those that could be made out


def parse(source: str, depth: int) -> Script:
    script = Script()
    Walker(source, script, depth).read()
    return script


class Walker:
    def __init__(self, source: str, script: Script, depth: int, fed: bool = False) -> None:
        self.source, self.script, self.depth = source, script, depth
        self.fed = [range(len(source))] if fed else []  # the stretches whose input comes from a pipe or a file
        self.scanner = Scanner(source, self._substitution, self._backticks)
        self.root = syntax_tree(source)

    def read(self) -> None:
        self.script.understood &= not self.root.has_error and "\0" not in self.source
        self._expect_gaps(0, [self.root], len(self.source))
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
                self.fed.append(range(node.start_byte, node.end_byte))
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
        """The tree hangs a redirect on the whole chain, but the shell gives it to the last command."""
        links = node.children
        while links[0].type == "list":
            links[:1] = links[0].children
        if pipe := next((link for link in links if link.type in ("|", "|&")), None):
            self.fed.append(range(pipe.end_byte, node.end_byte))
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

    def _expect_gaps(self, start: int, nodes: Sequence[Node], end: int) -> None:
        """Text that the tree leaves out must be blank."""
        starts, ends = [start, *(node.end_byte for node in nodes)], [*(node.start_byte for node in nodes), end]
        self.script.understood &= all(GAP.fullmatch(self.source, *gap) for gap in zip(starts, ends, strict=True))

    def _simple(self, start: int, end: int, redirects: Sequence[Node]) -> None:
        heredoc: Heredoc | None = None
        if redirects and redirects[-1].type == "heredoc_redirect":
            heredoc = read_heredoc(redirects[-1], self.scanner)
        end = heredoc.command_end if heredoc else redirects[-1].end_byte if redirects else end
        command = simple_command(self.scanner, start, end, heredoc.body if heredoc else None)
        fed = command.fed or any(start in stretch for stretch in self.fed)
        self.script.commands.append(replace(command, fed=True) if fed else command)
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
            self.fed.append(range(opening.end_byte, closing.start_byte))
        self._sequence(opening.end_byte, inside, closing.start_byte)
        return closing.end_byte

    def _backticks(self, source: str) -> None:
        Walker(source, self.script, self.depth, bool(self.fed)).read()
