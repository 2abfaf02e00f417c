"""Finds the skills that fit a goal, without trying every one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from memory.skills.definition import Definition
from memory.skills.sentences import folded, sentences
from memory.skills.triggers import MAX_GOAL, left_to_slots

MAX_PARTS = 8
MAX_SENTENCES = 24  # of a goal that is read as several requests
WORD = re.compile(r"[a-z0-9]+|[^\W\x00-\x7f]")
SLOT_AND_NEIGHBOURS = re.compile(r"[a-z0-9]*\{ ?\w+ ?\}[a-z0-9]*")


class Part(NamedTuple):
    name: str
    parameters: dict[str, Any]


Reading = tuple[Part, ...]


def words_in(text: str) -> set[str]:
    """Of a goal, or those of a trigger that every goal that it matches must have."""
    return set(WORD.findall(folded(text).lower()))


def own_words(pattern: str) -> set[str]:
    return words_in(SLOT_AND_NEIGHBOURS.sub(" ", folded(pattern).lower()))


class Index:
    def __init__(self, definitions: Iterable[Definition]) -> None:
        """Each trigger is filed under its rarest word."""
        triggers = [(skill, own_words("".join(sentences(one)))) for skill in definitions for one in skill.triggers]
        counts = Counter(word for _, words in triggers for word in words)
        self._filed: defaultdict[str, list[tuple[Definition, set[str]]]] = defaultdict(list)
        for skill, words in triggers:
            self._filed[min(words, key=lambda word: (counts[word], word), default="")].append((skill, words))

    def readings(self, goal: str) -> list[Reading]:
        """The most specific first. Only a goal that no one skill fits is read as several requests in a row."""
        if len(goal) > MAX_GOAL:
            return []
        skills, pieces = self._candidates(words_in(goal)), sentences(goal)
        whole: list[Reading] = [(part,) for part in _parts(skills, pieces)]
        return whole or (_in_a_row(skills, pieces) if len(pieces) <= MAX_SENTENCES else [])

    def _candidates(self, words: set[str]) -> list[Definition]:
        filed = (entry for word in words | {""} for entry in self._filed.get(word, ()))
        return list({skill.name: skill for skill, needed in filed if needed <= words}.values())


def _parts(skills: list[Definition], pieces: tuple[str, ...]) -> list[Part]:
    parts = [Part(skill.name, given) for skill in skills if (given := skill.read(pieces)) is not None]
    return sorted(parts, key=lambda part: (left_to_slots(part.parameters), part.name))


def _in_a_row(skills: list[Definition], pieces: tuple[str, ...]) -> list[Reading]:
    """Every sentence must belong to a request, so an unknown clause anywhere leaves the whole goal alone."""
    reaching: dict[int, list[Reading]] = {0: [()]}
    for end in range(1, len(pieces) + 1):
        readings = [
            (*earlier, part)
            for start, before in reaching.items()
            for part in _parts(skills, pieces[start:end])
            for earlier in before
            if len(earlier) < MAX_PARTS
        ]
        if readings:
            reaching[end] = sorted(readings, key=_vagueness)[:MAX_PARTS]
    return reaching.get(len(pieces), []) if pieces else []


def _vagueness(reading: Reading) -> int:
    return sum(left_to_slots(part.parameters) for part in reading)
