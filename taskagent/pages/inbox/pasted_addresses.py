"""Email addresses as people paste them. Names are dropped, so that the card shows only where the mail goes.

`email.utils.getaddresses` refuses the semicolons and the unquoted "Doe, Jo" that mail programs copy.
"""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

QUOTED = r'"(?>(?:[^"\\]|\\.)*)"|“[^“”]*+”'
COMMENT = r"\([^()]*+\)"
# One recipient, or a surname before its comma: text up to a separator, or up to the end of an address in brackets.
PIECE = re.compile(
    rf"(?P<text>(?>(?:{QUOTED}|{COMMENT}|[^<,;，；、\n])*))(?:<(?P<address>[^<>]*+)>)?(?P<end>\s*+[,;，；、]?)"
)
ADDRESS = re.compile(r"""[^\s@<>()"“”,;:]++@[^\s@<>()"“”',;:]++""")
MAX_LENGTH = 20_000


def addresses_in(pasted: str) -> list[str]:
    """Raises ValidationError for a part that is no address, and for a name that passes for another address."""
    if len(pasted) > MAX_LENGTH:
        raise _no_address(pasted)
    found: list[str] = []
    surname, place = "", 0
    while place < len(pasted):
        piece = PIECE.match(pasted, place)
        if not (piece and piece[0]):
            raise _no_address(pasted[place:])
        text, place = piece["text"].strip(), piece.end()
        if piece["address"] is not None:
            found.append(_named(text, piece["address"]))
            surname = ""
        elif surname:
            raise _no_address(surname)
        elif text and "@" not in text and piece["end"].strip() == ",":
            surname = text
        else:
            found += map(_plain, re.sub(rf"(?<!\S){COMMENT}", " ", text).split())
    if surname:
        raise _no_address(surname)
    return found


def _named(name: str, written: str) -> str:
    address = _plain(written.strip())
    for word in re.split(r"""[\s<>()"“”,;:\\]+""", name.replace("＠", "@")):
        if ADDRESS.fullmatch(word.strip("'")) and word.strip("'").lower() != address.lower():
            words = _("“%(name)s” is only a name here, and the mail would go to %(address)s. Keep the one you mean.")
            raise ValidationError(words % {"name": word[:100], "address": address})
    return address


def _plain(written: str) -> str:
    address = written.removeprefix("mailto:")
    if address[:1] in ("'", '"') and address[0] == address[-1]:
        address = address[1:-1]
    if not ADDRESS.fullmatch(address):
        raise _no_address(written)
    return address


def _no_address(text: str) -> ValidationError:
    words = _("“%(text)s” is not an email address. Write name@example.com, or Name <name@example.com>.")
    return ValidationError(words % {"text": text[:100]})
