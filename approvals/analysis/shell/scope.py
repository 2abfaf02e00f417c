"""What a command inherits from those around it."""

from dataclasses import dataclass, field

from approvals.analysis.limits import MAX_DEPTH, MAX_MEANINGS, MAX_WORDS, TooLargeError
from approvals.analysis.shell.trail import Trail
from approvals.analysis.shell.words import Word


@dataclass
class Allowance:
    """Shared by all the commands of one call."""

    words: int = MAX_WORDS

    def spend(self, words: int) -> None:
        self.words -= words
        if self.words < 0:
            raise TooLargeError


@dataclass(frozen=True)
class Scope:
    depth: int = 0
    chosen: frozenset[str] = frozenset()  # variables that the script may have set to an option
    stdin: Word | None = None
    fed: bool = False  # its input may come from a pipe or a file
    privileged: bool = False
    allowance: Allowance = field(default_factory=Allowance)
    trail: Trail = field(default_factory=lambda: Trail(Allowance(MAX_MEANINGS).spend))

    def inner(self, stdin: Word | None, chosen: frozenset[str] = frozenset(), fed: bool = False) -> "Scope":
        if self.depth >= MAX_DEPTH:
            raise TooLargeError
        fed = fed or self.fed or bool(self.stdin and not stdin and self.stdin.dynamic)
        return Scope(self.depth + 1, self.chosen | chosen, stdin, fed, self.privileged, self.allowance, self.trail)
