"""What is known of one value of a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any, NamedTuple, Self


class Origin(StrEnum):
    """Where a value was seen. If several fit, the first counts."""

    GOAL = auto()
    PERSON = auto()
    MEMORY = auto()
    FIELD = auto()  # of an earlier result
    TEXT = auto()  # the prose of an earlier result, which an outsider may have written
    NONE = auto()


class Shape(StrEnum):
    ID = auto()  # of a record or an account
    ADDRESS = auto()  # for mail, or on the web
    PATH = auto()  # of a file
    DATE = auto()
    NUMBER = auto()
    WORD = auto()  # a name, or one of a few choices
    PROSE = auto()


class Record(NamedTuple):
    """Where a result describes the thing that an id names."""

    task: int | None  # if it is a teammate's or an earlier one
    step: int
    place: str  # of the id itself, or of the object that it is the key of


@dataclass(frozen=True)
class Source:
    path: str  # dotted, such as "to.0"
    value: str  # as the call has it, with placeholders for credentials
    shape: Shape
    origin: Origin
    is_part: bool = False  # the value is inside the argument, as in SQL, a command or a list of addresses
    is_target: bool = False  # it says what the call acts on, or who gets something
    task: int | None = None  # in which it was seen, if that is a teammate's or an earlier one
    step: int | None = None  # the number of the step whose result has it
    place: str = ""  # its dotted path in that result
    event: int | None = None  # the number of the event in which a person gave it
    memory: int | None = None
    record: Record | None = None  # for an id, whatever its origin
    is_certain: bool = True  # if not, the task saw more than we know of, so the value may have a better origin
    may_be_prose: bool = False  # whatever its origin, it may come from prose that is not in the index

    def as_json(self) -> dict[str, Any]:
        stored = vars(self) | {"record": self.record and list(self.record)}
        return {name: value for name, value in stored.items() if value is not None}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        record = Record(*stored["record"]) if "record" in stored else None
        return cls(**{**stored, "shape": Shape(stored["shape"]), "origin": Origin(stored["origin"]), "record": record})
