"""What a task is known to have seen: the forms of the values in a result, or in what a person said."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum
from itertools import chain, islice
from typing import Any

from approvals.sources.results import Layout, Piece, is_a_find, pieces_of
from approvals.sources.shapes import forms_of, has_word, is_sentence, shape_of
from approvals.sources.source import Shape
from approvals.sources.values import addresses_in, plain_values
from literals.forms import IS_CJK, form_of, pairs, times_in, tokens_in, words_in

MAX_PIECES = 20_000  # of one result
MAX_SCANNED = 300_000  # characters of one result's text, or of one call's
MAX_FORMS = 4000  # kept of one result. Ids and addresses come first.
MAX_WORDS = 400  # of those, the words of its prose and their pairs
LONGEST_PLACE = 200
CUTS_TEXT = re.compile(r"\b(?:substr|substring|regexp_\w+|split_part|[lr]?trim|replace|left|right|mid)\s*\(", re.I)


class Seen(IntEnum):
    """How a value was seen. These numbers are stored."""

    PERSON = 1
    FIELD = 2
    TEXT = 3
    AS_FIELD = 4  # like a field, but it may have been cut from prose, or be the id that the call itself asked for
    WRITTEN = 5  # the agent put it somewhere, so to read it back later proves nothing
    RECORD = 6  # it is the id of the object that it stands in
    GAP = 7  # values of some sort were seen and not kept


class Gap:
    """The forms under which a gap is kept. No value has one, as a form never begins with a space."""

    ALL = " all"
    PLAIN = " plain"  # every id and address was kept
    WORDS = " words"  # every field, number and date was kept too


@dataclass(frozen=True, slots=True)
class Sighting:
    form: str
    seen: Seen
    place: str = ""
    task: int | None = None
    step: int | None = None
    event: int | None = None


UNTOLD = Sighting(Gap.ALL, Seen.GAP)  # the task saw something that we cannot read, or were not told


@dataclass
class _Found:
    """The first place of each form, from the values that matter most to those that matter least."""

    names: dict[tuple[str, Seen], str] = field(default_factory=dict)  # ids and addresses
    plain: dict[tuple[str, Seen], str] = field(default_factory=dict)
    words: dict[tuple[str, Seen], str] = field(default_factory=dict)
    gap: str = ""
    room: int = MAX_SCANNED

    def add_token(self, form: str, seen: Seen, place: str) -> None:
        is_plain = re.fullmatch(r"-?[0-9]+\.[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9:]{5}|[^0-9@./]*", form)
        (self.plain if is_plain else self.names).setdefault((form, seen), place)

    def add_text(self, text: str, seen: Seen, place: str, today: date, *, words_as: Seen | None = None) -> None:
        if len(text) > self.room:
            self.gap, text = Gap.ALL, text[: self.room]
        self.room -= len(text)
        for form in tokens_in(text):
            self.add_token(form, seen, place)
        for form in times_in(text, today):
            self.plain.setdefault((form, seen), place)
        if len(self.words) > MAX_WORDS * 2:
            return
        words = words_in(text[: MAX_WORDS * 50])
        for form in chain((word for word in words if not IS_CJK.match(word)), pairs(words)):
            self.words.setdefault((form, words_as or seen), place)
        if len(text) > MAX_WORDS * 50:
            self.gap = self.gap or Gap.WORDS

    def forms(self) -> frozenset[str]:
        return frozenset(form for form, _ in chain(self.names, self.plain, self.words))

    def kept(self, without: frozenset[str] = frozenset()) -> list[Sighting]:
        words = sorted(self.words.items(), key=lambda one: " " in one[0][0])[:MAX_WORDS]
        ranked = dict(islice(chain(self.names.items(), self.plain.items(), words), MAX_FORMS))
        sightings = [Sighting(*key, place[:LONGEST_PLACE]) for key, place in ranked.items() if key[0] not in without]
        if self.gap == Gap.ALL or len(self.names) > MAX_FORMS:
            return [*sightings, UNTOLD]
        if len(self.names) + len(self.plain) > MAX_FORMS:
            return [*sightings, Sighting(Gap.PLAIN, Seen.GAP)]
        is_short = self.gap or len(self.words) > min(MAX_WORDS, MAX_FORMS - len(self.names) - len(self.plain))
        return [*sightings, Sighting(Gap.WORDS, Seen.GAP)] if is_short else sightings


def sightings_in(
    result: Any, error: str, args: Mapping[str, Any], today: date, *, is_read: bool, is_cut: bool = False
) -> list[Sighting]:
    """What a call's outcome shows, without what only repeats the call. `is_cut` if it can cut text out of prose."""
    given = _all_forms(args, Seen.WRITTEN, today)
    echoes = given.forms()
    is_cut |= any(isinstance(one, str) and CUTS_TEXT.search(one[:MAX_SCANNED]) for one in args.values())
    found, pieces = _Found(), pieces_of({"error": error} if error else result)
    asked_for: list[Sighting] = []
    for piece in islice(pieces, MAX_PIECES):
        _add(found, piece, Seen.AS_FIELD if is_cut or piece.layout == Layout.LINE else Seen.FIELD, today)
        if piece.record and (form := form_of(piece.value)) in echoes and is_read and _is_confirmed(piece, echoes):
            kinds = [Seen.AS_FIELD, Seen.RECORD] if _names_its_record(piece) else [Seen.AS_FIELD]
            asked_for += [Sighting(form, seen, piece.place[:LONGEST_PLACE]) for seen in kinds]
    if next(pieces, None):
        found.gap = Gap.ALL
    written = [] if is_read else [one for one in given.kept() if one.seen != Seen.GAP]
    return _firsts(chain(found.kept(without=echoes), asked_for, written))


def sightings_from_person(said: Any, today: date, quoted: Any = None) -> list[Sighting]:
    """The values in a person's words or in the arguments that they typed, without those that are in `quoted`."""
    return _all_forms(said, Seen.PERSON, today).kept(without=_all_forms(quoted, Seen.PERSON, today).forms())


def _all_forms(value: Any, seen: Seen, today: date) -> _Found:
    found = _Found()
    for _, name, one in islice(plain_values(value), MAX_PIECES):
        if one is not None and one != "":
            for form in forms_of(one, name):
                found.add_token(form, seen, "")
            if isinstance(one, str):
                found.add_text(one, seen, "", today)
    return found


def _add(found: _Found, piece: Piece, as_field: Seen, today: date) -> None:
    value, place = piece.value, piece.place
    if not isinstance(value, str) and piece.layout != Layout.PROSE:
        shape = shape_of(value, piece.name)
    elif not (value := str(value).strip()):
        return
    else:
        shape = Shape.PROSE if piece.layout == Layout.PROSE else shape_of(value, piece.name)
    is_prose = piece.layout == Layout.PROSE
    tier = found.names if shape in (Shape.ID, Shape.ADDRESS) else found.plain
    for form in forms_of(value, piece.name) if len(str(value)) <= found.room else ():
        tier.setdefault((form, Seen.TEXT if is_prose else as_field), place)
    if shape == Shape.ID and piece.record and _names_its_record(piece):
        found.plain.setdefault((form_of(value), Seen.RECORD), place)
    if not isinstance(value, str) or shape in (Shape.NUMBER, Shape.ID) or (value.isalpha() and value.isascii()):
        return
    if shape in (Shape.ADDRESS, Shape.PATH, Shape.DATE):
        for form in times_in(value, today) if shape == Shape.DATE else tokens_in(value) if "/" in value else ():
            found.add_token(form, as_field, place)
        return
    for address in [] if is_prose else addresses_in(value):
        found.names.setdefault((form_of(address), as_field), place)
    # An id inside a name or a label is somebody's wording. The words of a short one are as good as the field.
    found.add_text(value, Seen.TEXT, place, today, words_as=None if is_prose or is_sentence(value) else Seen.AS_FIELD)


def _names_its_record(piece: Piece) -> bool:
    """Whether it is the record's own id, as against that of another which the record refers to."""
    record = piece.record or {}
    if piece.name in ("", "id") or "id" in record:
        return piece.name in ("", "id")
    return piece.name == next((name for name, one in record.items() if _is_an_id(one, name)), None)


def _is_an_id(value: Any, name: str) -> bool:
    return isinstance(value, str | int) and shape_of(value, name) == Shape.ID


def _is_confirmed(piece: Piece, echoes: frozenset[str]) -> bool:
    """Whether a value that the call itself gave came back as a field of a record that has more to tell."""
    record = piece.record or {}
    if piece.layout == Layout.PROSE or has_word(piece.name, "requests") or not is_a_find(record):
        return False
    if any(has_word(name, "requests") for name in piece.place.split(".")[-3:-1]):
        return False
    others = (one for _, _, one in islice(plain_values(record), 50) if one and not isinstance(one, bool))
    return len([one for one in others if form_of(one) not in echoes]) >= (1 if re.search(r"\d", piece.place) else 2)


def _firsts(sightings: Iterable[Sighting]) -> list[Sighting]:
    firsts: dict[tuple[str, Seen], Sighting] = {}
    for one in sightings:
        firsts.setdefault((one.form, one.seen), one)
    return list(firsts.values())
