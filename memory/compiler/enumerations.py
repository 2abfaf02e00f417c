"""Several things of one type, named in a row, as one list: "cards C-1, C-2 and C-3"."""

import re
from collections.abc import Sequence

from memory.compiler.mentions import Mention
from memory.skills.parameters import SEPARATOR, Parameter

LISTED = ("code", "email", "label", "quoted")


def with_enumerations(mentions: Sequence[Mention], request: str) -> list[Mention]:
    groups: list[list[Mention]] = []
    for mention in mentions:
        if groups and _continues(groups[-1][-1], mention, request):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return [_as_one(group) if len(group) > 1 else group[0] for group in groups]


def _continues(last: Mention, following: Mention, request: str) -> bool:
    is_alike = last.parameter == following.parameter and last.parameter.type in LISTED
    return is_alike and bool(re.fullmatch(SEPARATOR, request[last.end : following.start]))


def _as_one(group: list[Mention]) -> Mention:
    parameter = Parameter(type="list", item="{one}", fields={"one": group[0].parameter})
    return Mention(group[0].start, group[-1].end, parameter, "items")
