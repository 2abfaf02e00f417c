"""Takes credentials out of text and JSON.

`concealed` is for what enters a task: each credential becomes a placeholder, which `filled` turns back.
`masked` is for copies that are only read, such as the journal and pages: it hides more, and for good.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ahocorasick_rs import AhoCorasick, MatchKind
from django.utils.crypto import salted_hmac

from approvals.analysis import Facts, Flag, Kind
from approvals.scanner import NAMES, Span, is_distinctive, is_inert, is_named_credential, spans_in, tokens_in

MASK = "•••"
MIN_ECHO_LENGTH = 4
MIN_PLACED_LENGTH = 10  # no shorter text has room for a credential and its name
PLACEHOLDER = re.compile(r"\[secret:[0-9a-f]{12}\]")
SECRET_NAME = re.compile(rf"(?:{NAMES}|authorization)$(?<!pwd)(?<!_pass)", re.IGNORECASE)


@dataclass(frozen=True)
class Scan:
    """What the scanner found in some JSON. This is the slow part of concealing, and can be done before a lock."""

    places: Mapping[tuple[str, str], list[Span]] = field(default_factory=dict)  # for every field, by name and text
    tokens: frozenset[str] = frozenset()


NO_SCAN = Scan()


def scan(value: Any, earlier: Scan = NO_SCAN, *, is_eager: bool = False) -> Scan:
    """Only the fields that `earlier` does not cover are looked at."""
    places = {
        one: _places(*one, is_eager=is_eager) for one in dict.fromkeys(_fields(value)) if one not in earlier.places
    }
    if not places:
        return earlier
    tokens = tokens_in("\n".join(f"{name}: {text}" for name, text in places))
    return Scan({**earlier.places, **places}, earlier.tokens | tokens)


def placeholder_for(secret: str) -> str:
    """Always the same for one secret, and of no use in guessing it without the installation's key."""
    digest = salted_hmac("taskagent.placeholder", secret.encode(errors="replace"), algorithm="sha256").hexdigest()
    return f"[secret:{digest[:12]}]"


def concealed(
    value: Any,
    known: Collection[str] = (),
    *,
    echoes: Collection[str] = (),
    may_run: bool = False,
    ahead: Scan = NO_SCAN,
) -> tuple[Any, dict[str, str]]:
    """A copy with placeholders, and the secret behind each.

    `known` are credentials that were met before, and `echoes` those to hide even if they are ordinary words.
    Approvers read the copy, so in text that `may_run` nothing is hidden that a shell or a database would act on.
    """
    secrets: dict[str, str] = {}

    def mark(secret: str) -> str:
        secrets[placeholder := placeholder_for(secret)] = secret
        return placeholder

    return _replaced(value, scan(value, ahead), mark, known=known, echoes=echoes, may_run=may_run), secrets


def filled(value: Any, secrets: Mapping[str, str]) -> Any:
    """Placeholders that are not among `secrets` stay as they are."""
    return with_texts(value, lambda text: PLACEHOLDER.sub(lambda found: secrets.get(found[0], found[0]), text))


def placeholders_in(value: Any) -> set[str]:
    return {placeholder for text in texts_in(value) for placeholder in PLACEHOLDER.findall(text)}


def redacted(value: Any, mark: str) -> Any:
    """A copy with `mark` in place of just what `concealed` would hide."""
    return _replaced(value, scan(value), lambda _: mark, may_run=False)


def masked(value: Any, echoes: tuple[str, ...] = ()) -> Any:
    """Placeholders stay. `echoes` are secrets from elsewhere, such as a call's arguments, which an error may repeat."""
    value = _without_named(value)
    return _replaced(value, scan(value, is_eager=True), lambda _: MASK, echoes=echoes, may_run=True)


def blanked(value: Any, echoes: tuple[str, ...] = ()) -> Any:
    """As `masked`, for what outlives its task, where a placeholder would stand for nothing."""
    return with_texts(masked(value, echoes), lambda text: PLACEHOLDER.sub(MASK, text))


def secrets_in(value: Any) -> tuple[str, ...]:
    """What `masked` would hide, longest first."""
    found = {*concealed(value, may_run=True)[1].values(), *named_secrets(value)}
    return tuple(sorted((secret for secret in found if len(secret) >= MIN_ECHO_LENGTH), key=len, reverse=True))


def named_secrets(value: Any, *, is_secret: bool = False) -> Iterator[str]:
    """Whatever stands under a name such as `password`. No text is scanned."""
    match value:
        case dict():
            for name, item in value.items():
                yield from named_secrets(item, is_secret=is_secret or _is_name(name))
        case list():
            for item in value:
                yield from named_secrets(item, is_secret=is_secret)
        case _ if is_secret and _is_worth_hiding(value):
            yield str(value)


def passes_on_credential(args: Mapping[str, Any], shown: Mapping[str, Any]) -> bool:
    """`shown` is the concealed copy. An argument such as `api_key` is how the caller signs in to the tool itself."""
    return any(shown.get(name) != value and not SECRET_NAME.search(name) for name, value in args.items())


def with_credential(facts: Facts) -> Facts:
    """The facts of a call that passes a credential on, which is never a plain read."""
    kinds = facts.kinds | {Kind.SECRET} if facts.kinds <= {Kind.READ, Kind.CREATE} else facts.kinds
    return replace(facts, kinds=kinds, flags=facts.flags | {Flag.CREDENTIAL})


def texts_in(value: Any) -> Iterator[str]:
    """Every string in some JSON, with the names of its fields."""
    for name, text in _fields(value):
        yield from filter(None, (name, text))


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    return _with_fields(value, lambda _name, text: change(text))


def _replaced(
    value: Any,
    found: Scan,
    mark: Callable[[str], str],
    *,
    known: Collection[str] = (),
    echoes: Collection[str] = (),
    may_run: bool,
) -> Any:
    """What is found by its place in one text is also hidden in the others, if it is distinctive."""
    places = {
        one: _harmless_to_hide(one[1], spans) if may_run else spans for one, spans in found.places.items() if spans
    }
    placed = (text[start:end] for (_, text), spans in places.items() for start, end in spans)
    anywhere = {*found.tokens, *filter(is_distinctive, (*known, *placed))}
    anywhere = {
        *(filter(is_inert, anywhere) if may_run else anywhere),
        *(one for one in echoes if len(one) >= MIN_ECHO_LENGTH),
    }
    if not (places or anywhere):
        return value
    finder = AhoCorasick(map(_encodable, anywhere), matchkind=MatchKind.LeftmostLongest)

    def change(name: str, text: str) -> str:
        matches = [(start, end) for _, start, end in finder.find_matches_as_indexes(_encodable(text))]
        return _marked(text, [*places.get((name, text), ()), *matches], mark)

    return _with_fields(value, change)


def _places(name: str, text: str, *, is_eager: bool) -> list[Span]:
    if name and is_named_credential(name, text) and not PLACEHOLDER.search(text) and MASK not in text:
        return [(0, len(text))]
    return list(spans_in(text, is_eager=is_eager)) if len(text) >= MIN_PLACED_LENGTH else []


def _harmless_to_hide(text: str, spans: list[Span]) -> list[Span]:
    """In text that may run. A whole field, such as a password with a space, is no part of a command."""
    return [(start, end) for start, end in spans if end - start == len(text) or is_inert(text[start:end])]


def _marked(text: str, spans: list[Span], mark: Callable[[str], str]) -> str:
    """Spans that overlap become one. A placeholder that is already there is left whole."""
    if not spans:
        return text
    taken = {at for found in PLACEHOLDER.finditer(text) for at in range(*found.span())}
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if taken and not taken.isdisjoint(range(start, end)):
            continue
        if merged and start < merged[-1][1]:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    pieces, done = [], 0
    for start, end in merged:
        pieces += [text[done:start], mark(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def _encodable(text: str) -> str:
    """Of the same length, with no broken Unicode."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _fields(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    match value:
        case str():
            yield name, value
        case dict():
            for key, item in value.items():
                yield from _fields(key)
                yield from _fields(item, _name_of(key, value))
        case list():
            for item in value:
                yield from _fields(item, name)


def _with_fields(value: Any, change: Callable[[str, str], str], name: str = "") -> Any:
    match value:
        case str():
            return change(name, value)
        case dict():
            return {
                _with_fields(key, change): _with_fields(item, change, _name_of(key, value))
                for key, item in value.items()
            }
        case list():
            return [_with_fields(item, change, name) for item in value]
    return value


def _name_of(key: Any, record: dict[Any, Any]) -> str:
    """Settings often come as a list of {"name": …, "value": …}."""
    names = {"value": ("name", "key"), "Value": ("Name", "Key")}.get(key, ())
    label = next((record[name] for name in names if name in record), None)
    return label if isinstance(label, str) else str(key)


def _without_named(value: Any, *, is_secret: bool = False) -> Any:
    match value:
        case dict():
            return {name: _without_named(item, is_secret=is_secret or _is_name(name)) for name, item in value.items()}
        case list():
            return [_without_named(item, is_secret=is_secret) for item in value]
    return MASK if is_secret and _is_worth_hiding(value) else value


def _is_name(name: str) -> bool:
    return bool(SECRET_NAME.search(name[-40:]))


def _is_worth_hiding(value: Any) -> bool:
    is_concealed = isinstance(value, str) and PLACEHOLDER.fullmatch(value.removeprefix("Bearer "))
    return not (value is None or isinstance(value, bool) or value == "" or is_concealed)
