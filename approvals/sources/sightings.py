"""What a task is known to have seen: the forms of the values in a result, or in what a person said."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum
from itertools import chain, islice
from typing import Any

from approvals.sources.records import OF, is_found, names_its_record, record_forms
from approvals.sources.results import Layout, Piece, pieces_of
from approvals.sources.shapes import QUANTITY, forms_of, has_word, is_named, is_sentence, shape_of
from approvals.sources.source import Shape
from approvals.sources.values import addresses_in, plain_values
from literals.forms import IS_CJK, form_of, pairs, times_in, tokens_in, words_in

MAX_PIECES = 20_000  # of one result
MAX_SCANNED = 300_000  # characters of one result's text, or of one call's
MAX_FORMS = 4000  # kept of one result. Ids and addresses come first.
MAX_WORDS = 400  # of those, the words of its prose and their pairs
SCANNED_FOR_WORDS = 10_000  # characters of one text
LONGEST_WHOLE = 2000  # characters of a text that is also kept as one value
LONGEST_PLACE = 200
PLAIN = re.compile(r"-?[0-9]+\.[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2}|[^0-9@./]*+")
# SQL and commands that can present a piece of prose, or a constant of their own, as a field.
CUTS_TEXT = re.compile(
    r"\b(?:substr(?:ing)?|regexp_\w{1,20}|split_part|replace|left|right|mid|concat) ?\(|'(?: as | ?\|\|)"
    r"|(?:^|[|;&] ?)(?:e?grep|rg|sed|awk|cut|jq|perl|python3?|echo|printf) "
)
RENAMED = re.compile(r"\b(\w{1,60})[\"`)]{0,5} as [\w\"`]")  # a column, as in `SELECT body AS account`
RECEIPT = re.compile(r"(?:\S+ ){0,4}(?:created|added|opened|booked|scheduled|saved)\b(?:\S* ){0,6}\S*", re.IGNORECASE)


class Seen(IntEnum):
    """How a value was seen. These numbers are stored."""

    PERSON = 1
    FIELD = 2
    TEXT = 3
    AS_FIELD = 4  # like a field, but it may have been cut from prose, or be the id that the call itself asked for
    WRITTEN = 5  # the agent put it somewhere, so to read it back later proves nothing
    RECORD = 6  # it is the id of the object that it stands in
    GAP = 7  # values of some sort were seen or written, and not kept
    LOOKED_UP = 8  # as RECORD, and the call asked for it


class Gap:
    """The forms under which a gap is kept. No value has one, as a form never begins with a space."""

    UNTOLD = " untold"  # the task saw something that we cannot read, or were not told
    ALL = " all"
    PLAIN = " plain"  # every id and address was kept
    WORDS = " words"  # every field, number and date was kept too
    RESPELT = " respelt"  # it saw prose or a picture, which can spell an address in a way that no form matches
    CUT = " cut"  # a write may have stored pieces of prose as fields


@dataclass(frozen=True, slots=True)
class Sighting:
    form: str
    seen: Seen
    place: str = ""
    task: int | None = None
    step: int | None = None
    event: int | None = None


Places = dict[tuple[str, Seen], str]


@dataclass
class _Found:
    """The first place of each form, from the values that matter most to those that matter least."""

    today: date
    names: Places = field(default_factory=dict)  # ids and addresses
    plain: Places = field(default_factory=dict)
    words: Places = field(default_factory=dict)
    gap: str = ""
    has_prose: bool = False
    room: int = MAX_SCANNED

    def add_token(self, form: str, seen: Seen, place: str) -> None:
        (self.plain if PLAIN.fullmatch(form) else self.names).setdefault((form, seen), place)

    def add_text(self, text: str, seen: Seen, place: str = "", *, words_as: Seen | None = None) -> None:
        if len(text) > self.room:
            self.gap, text = Gap.ALL, text[: self.room]
        self.room -= len(text)
        for form in chain(tokens_in(text), times_in(text, self.today)):
            self.add_token(form, seen, place)
        is_full = len(self.words) > 2 * MAX_WORDS
        words = [] if is_full else words_in(text[:SCANNED_FOR_WORDS])
        for form in chain((word for word in words if not IS_CJK.match(word)), pairs(words)):
            self.words.setdefault((form, words_as or seen), place)
        if len(text) > SCANNED_FOR_WORDS:
            self.gap = self.gap or Gap.WORDS

    def add_piece(self, piece: Piece, as_field: Seen, subject: str) -> None:
        text, place, is_prose = str(piece.value).strip(), piece.place, piece.layout == Layout.PROSE
        shape = Shape.PROSE if is_prose or len(text) > LONGEST_WHOLE else shape_of(piece.value, piece.name)
        forms = forms_of(text, piece.name) if 0 < len(text) <= LONGEST_WHOLE else []
        mark = QUANTITY if shape == Shape.NUMBER and has_word(piece.name, "quantities") else ""
        tier = self.names if shape in (Shape.ID, Shape.ADDRESS) else self.plain
        for form in forms:
            tier.setdefault((mark + form, Seen.TEXT if is_prose else as_field), place)
        if shape == Shape.ID and names_its_record(piece):
            for form in record_forms(forms[0], piece, subject):
                self.plain.setdefault((form, Seen.RECORD), place)
        elif shape in (Shape.ADDRESS, Shape.PATH, Shape.DATE):
            for form in times_in(text, self.today) if shape == Shape.DATE else tokens_in(text):
                self.add_token(form, as_field, place)
        elif shape in (Shape.WORD, Shape.PROSE) and not (text.isalpha() and text.isascii()):
            for address in [] if is_prose else addresses_in(text):
                self.names.setdefault((form_of(address), as_field), place)
            # An id inside a name or a label is somebody's wording. The words of a short one are as good as the field.
            is_wording = is_prose or is_sentence(text)
            self.add_text(text, Seen.TEXT, place, words_as=None if is_wording else Seen.AS_FIELD)
            self.has_prose |= is_wording

    def forms(self) -> frozenset[str]:
        return frozenset(form for form, _ in chain(self.names, self.plain, self.words))

    def kept(self, without: frozenset[str] = frozenset()) -> list[Sighting]:
        """Those that fit, and a gap if some do not."""
        words = sorted(self.words.items(), key=lambda one: " " in one[0][0])[:MAX_WORDS]
        ranked: Places = {}
        for key, place in islice(chain(self.names.items(), self.plain.items(), words), MAX_FORMS):
            if key[0].removeprefix(QUANTITY).partition(OF)[0] not in without:
                ranked.setdefault(key, place[:LONGEST_PLACE])
        sightings = [Sighting(form, seen, place) for (form, seen), place in ranked.items()]
        return [*sightings, Sighting(gap, Seen.GAP)] if (gap := self._gap()) else sightings

    def _gap(self) -> str:
        left = MAX_FORMS - len(self.names)
        if self.gap == Gap.ALL or left < 0:
            return Gap.ALL
        if len(self.plain) > left:
            return Gap.PLAIN
        return Gap.WORDS if len(self.words) > min(MAX_WORDS, left - len(self.plain)) else self.gap


def sightings_in(
    result: Any,
    error: str,
    args: Mapping[str, Any],
    today: date,
    *,
    is_read: bool,
    subject: str = "",
    is_cut: bool = False,
) -> list[Sighting]:
    """What a call's outcome shows, without what only repeats the call. `is_cut` if it can cut text out of prose."""
    given, found = _all_forms(args, Seen.WRITTEN, today), _Found(today)
    echoes = given.forms()
    is_cut |= any(isinstance(one, str) and _cuts_text(one[:MAX_SCANNED].lower()) for one in args.values())
    asked_for: Places = {}
    pieces = pieces_of({"error": error} if error else result)
    for piece in islice(pieces, MAX_PIECES):
        found.add_piece(piece, Seen.AS_FIELD if is_cut or piece.layout == Layout.LINE else Seen.FIELD, subject)
        for key in _confirmed(piece, echoes, subject) if is_read and not is_cut else ():
            asked_for.setdefault(key, piece.place[:LONGEST_PLACE])
        if len(found.names) > MAX_FORMS:
            break
    if next(pieces, None):
        found.gap = Gap.ALL
    if is_read:
        return [
            *found.kept(without=echoes),
            *([Sighting(Gap.RESPELT, Seen.GAP)] if found.has_prose else []),
            *(Sighting(*key, place) for key, place in islice(asked_for.items(), MAX_FORMS)),
        ]
    if isinstance(result, str) and len(result) < LONGEST_PLACE and RECEIPT.fullmatch(result):  # "Created issue #12"
        found.names = dict.fromkeys(((form, Seen.AS_FIELD) for form in tokens_in(result)), "") | found.names
    written = [one for one in given.kept() if one.seen != Seen.GAP]
    return [*found.kept(without=echoes), *written, *([Sighting(Gap.CUT, Seen.GAP)] if is_cut else [])]


def sightings_from_person(said: Any, today: date, quoted: Any = None) -> list[Sighting]:
    """The values in a person's words or in the arguments that they typed, without those that are in `quoted`."""
    return _all_forms(said, Seen.PERSON, today).kept(without=_all_forms(quoted, Seen.PERSON, today).forms())


def _cuts_text(code: str) -> bool:
    renamed = RENAMED.findall(code) if "select" in code else []
    return bool(CUTS_TEXT.search(code)) or any(is_named(column, "prose") for column in renamed)


def _all_forms(value: Any, seen: Seen, today: date) -> _Found:
    found = _Found(today)
    for _, name, one in islice(plain_values(value), MAX_PIECES):
        if one is not None and 0 < len(str(one)) <= LONGEST_WHOLE:
            for form in forms_of(one, name):
                found.add_token(form, seen, "")
        if isinstance(one, str):
            found.add_text(one, seen)
    return found


def _confirmed(piece: Piece, echoes: frozenset[str], subject: str) -> list[tuple[str, Seen]]:
    """What it shows that a look-up found the very value that it asked for."""
    form = form_of(piece.value) if piece.record and len(str(piece.value)) <= LONGEST_WHOLE else ""
    if not form or form not in echoes or not is_found(piece, echoes):
        return []
    records = record_forms(form, piece, subject) if names_its_record(piece) else []
    return [(form, Seen.AS_FIELD), *((one, Seen.LOOKED_UP) for one in records)]
