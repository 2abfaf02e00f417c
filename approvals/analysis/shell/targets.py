"""Whether a build tool was asked only to build or test. It will as readily deploy, or reset a database."""

from collections.abc import Sequence

from approvals.analysis.facts import NOTHING, Facts, Kind, combined, unknown
from approvals.analysis.names import LONGEST_NAME, change_named, words
from approvals.analysis.shell.arguments import Arguments
from approvals.analysis.shell.words import Word
from approvals.analysis.tables import listed, pattern


def target_facts(found: Arguments, given: Sequence[Word]) -> Facts:
    """What the subcommands and long options of a build add, as in `npm run test:publish` and `docker build --push`."""
    if found.program.kind is not Kind.BUILD or found.gives("command"):
        return NOTHING
    sends = any(pattern("shell", "sending_options").match(word.text) for word in given)
    script = found.name.rpartition(" ")[2]
    return combined([Facts.of(Kind.SEND) if sends else NOTHING, build_target(script) if ":" in script else NOTHING])


def build_target(target: str) -> Facts:
    """A build if one of its words says so and none says more: `test-api`, but not `test-and-deploy` or `db:all`."""
    if len(target) > LONGEST_NAME:
        return unknown(target[:60])
    named = words(target)
    changes = [change_named(word) for word in named if word not in listed("shell", "target_nouns")]
    if kind := next((kind for kind in reversed(Kind) if kind in changes), None):
        return Facts.of(kind)
    is_build = all(pattern("shell", "build_targets").fullmatch(part) for part in target.split(","))
    is_live = not listed("shell", "live_targets").isdisjoint(named)
    return Facts.of(Kind.BUILD) if is_build and not is_live else unknown(target[:60])
