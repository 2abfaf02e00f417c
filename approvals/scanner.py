"""Finds credentials in text: vendors' tokens by Kingfisher's rules, and others by the words around them.

Only Kingfisher's scanner is used, which works offline. Nothing here asks a vendor whether a credential is live.
"""

import re
import threading
from collections.abc import Iterator
from functools import cache

from kingfisher_sdk import Finding, Rules, Scanner

Span = tuple[int, int]

WINDOW, OVERLAP = 16_000, 4000  # bytes; scanning in windows keeps the time linear, whatever the rules are
MAX_LENGTH = 10_000
PASSWORDS = "password|passwd|passphrase"
KEYS = "(?:api|access|account|auth|encryption|master|private|secret|signing)[_-]?key"
NAMES = rf"{PASSWORDS}|secret|token|{KEYS}|cookie|credentials?|_pass|pwd"

_NAME = re.compile(rf"(?:{NAMES})$")
_PASSWORD_NAME = re.compile(rf"(?:{PASSWORDS})$")
_BOOKMARK = re.compile(r"(?:page|paging|pagination|next|prev|continuation|cursor|sync|delta|idempotency)[_-]?token$")
_STAND_IN = re.compile(
    rf"[$<{{%*•]|.*://|[/~.][\w./-]{{0,30}}$|0x|[a-z_.-]*(?:(?:{NAMES})\d?$|your[_-]|xxxx)"
    # A flag, a type, a date, or someone else's mask.
    r"|(?:true|false|null|none|required|optional|redacted|string|text|(?:var)?char\(\d+\)|\[[a-z]+\]|\d{4}-\d\d-\d\d)$"
)
_KEY_LINE, _BREAK = "[A-Za-z0-9+/=]", r"(?>(?:\s|\\[rn])+)"
_KEY_BODY = (
    rf"{_KEY_LINE}{{40,}}+(?>(?:{_BREAK}{_KEY_LINE}{{40,}}+)*)"
    rf"(?:(?:{_BREAK}{_KEY_LINE}++){{1,2}}(?={_BREAK}?(?:-----end|$)))?"
)
_INERT = re.compile(rf"[\w+/=.:@!#%^~-]+|{_KEY_BODY}")
_THEN_VALUE = r"""["']?,?\s{1,40}["']?value["']? ?[:=] ?"""  # a setting that is written as a name and a value
# These four are matched against lower case.
_ASSIGNMENT = re.compile(
    rf"""(?:{NAMES})(?P<sign>{_THEN_VALUE}|\\?["']? {{0,20}}(?:=>|[=:]) {{0,20}}| (?=["'])|(?P<space> ))"""
    r"""(?=\\?["'](?P<quoted>[^\s"'`\\]{4,500}+)\\?["']|(?P<bare>[a-z0-9_!#$%*+./:=?@^~-]{4,500}+))"""
)
_TOLD = re.compile(  # in a sentence, or in Markdown
    rf"(?:{PASSWORDS}|密码)(?: is:? |[是为：]：? ?|:\*\* |\*\*: |: ?(?=`)|(?<=码): ?)"
    r"`?([a-z0-9][a-z0-9_!#$%+./=?@^~-]{7,100}+)"
)
_SHAPES = {  # by a clue that is quick to look for
    "-----begin": re.compile(
        rf"-----begin [a-z ]{{0,20}}private key(?: block)?-----(?:{_BREAK}[\w-]++: [^\n\\]{{0,100}}+){{0,5}}"
        rf"{_BREAK}?({_KEY_BODY})"
    ),
    "://": re.compile(r"""://[^\s:/@]{0,100}+:(?!\d{2,5}[?#])([^\s/@"'`\\]{1,200}+)@"""),
    "</": re.compile(rf"<[\w:-]{{0,30}}(?:{PASSWORDS})>([^\s<]{{4,200}}+)</"),
    "bearer ": re.compile(r"bearer (?=[a-z_.-]{0,40}\d)([\w~+/=-][\w.~+/=-]{14,}[\w~+/=-])"),
    "basic ": re.compile(r"""authorization["']?:? ["']?basic ([a-z0-9+/=]{8,})"""),
}
# Our own API tokens, and the keys of OpenAI-compatible servers.
_UNLISTED = re.compile(r"(?:ta_|sk-)(?<![\w-]...)[\w-]{20,}", re.ASCII)
_STARTS_LINE = re.compile(r"^(?:export )?\w+=\Z", re.MULTILINE)
_REST_OF_LINE = re.compile(r"[^\s\"'`;]{6,200}+(?=\r?\n|$)")
_RUN = re.compile(r"[A-Za-z0-9+/]{8,}")

_PUNCTUATION = bytes.maketrans(b"()<>[]{},&|*!?" + bytes(range(128, 256)), b" " * 142)
_STOPS = re.compile(rb"\\[nrt]|[.:](?:\s|$)")
_PUBLIC_RULE = re.compile(r"-id\b|-pub(?:lic)?-(?:api-)?key")
_SECRET_HALF_RULE = re.compile(r"secret(?:-access-key)?$|passphrase|security-token")
_ID_NAME = re.compile(rb"""(?i)(?:id|sha\d*|hash|commit|digest|etag|revision|version)["']? *[:=] *["']?$""")
_loading = threading.Lock()


def tokens_in(text: str) -> set[str]:
    """The credentials that have a known form, such as a vendor's prefix."""
    tokens = {token for token in _UNLISTED.findall(text) if _looks_random(token)}
    data = text.encode(errors="replace")
    for start in range(0, max(len(data) - OVERLAP, 1), WINDOW):
        window = data[start : start + WINDOW + OVERLAP]
        # The rules expect source code, where a token ends at a quote or a space. In prose it ends at punctuation.
        for form in {window, _STOPS.sub(b"  ", window.translate(_PUNCTUATION))}:
            tokens.update(_findings(form))
    return tokens


def spans_in(text: str, *, is_eager: bool = False) -> Iterator[Span]:
    """Where there is a credential that is known by its place, such as a password in an address.

    With `is_eager`, a token or a key need not look random.
    """
    lowered = text.replace("İ", "i").lower()  # the one letter that would change the text's length
    for clue, shape in _SHAPES.items():
        if clue in lowered:
            yield from (found.span(1) for found in shape.finditer(lowered) if not _STAND_IN.match(found[1][:60]))
    for found in _TOLD.finditer(lowered):
        if _looks_random(told := text[found.start(1) : found.end(1)].rstrip(".")) and not _STAND_IN.match(told.lower()):
            yield found.start(1), found.start(1) + len(told)
    for found in _ASSIGNMENT.finditer(lowered):
        yield from _assigned(text, found, is_eager=is_eager)


def is_named_credential(name: str, value: str, *, is_eager: bool = False) -> bool:
    """Whether a field of this name holds one. A sentence under `password` is a form's complaint, or a description."""
    name = name[-40:].lower()
    if name.endswith("authorization"):
        return bool(re.fullmatch(r"(?i)(?:basic|token) [\w+/=.-]{12,500}", value))
    if not _NAME.search(name) or _BOOKMARK.search(name) or not 4 <= len(value) <= MAX_LENGTH:
        return False
    if _STAND_IN.match(value[:60].lower()):
        return False
    if _PASSWORD_NAME.search(name):
        return len(value.split()) < 3 or name.endswith("phrase")
    return " " not in value and (is_eager or _looks_random(value) or _is_jumbled(value))


def is_distinctive(secret: str) -> bool:
    """Whether it would not turn up by chance, so that it can be hidden wherever it does. `postgres` would."""
    is_wordy = not re.search(r"[^A-Za-z_. -]", secret) or not re.search("[A-Za-z]", secret)
    return len(secret) >= (20 if is_wordy else 8)


def is_inert(secret: str) -> bool:
    """Whether it has no space, quote or other character that a shell or a database would act on."""
    return bool(_INERT.fullmatch(secret))


def load_rules() -> Scanner:
    """The scanner. Compiling its rules takes seconds, once for each user of a machine, and is cached on disk."""
    with _loading:
        return _scanner()


@cache
def _scanner() -> Scanner:
    return Scanner(Rules())


def _findings(data: bytes) -> Iterator[str]:
    findings = load_rules().scan(data)
    if not any(finding.visible for finding in findings):
        return
    for finding in findings:
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        if _is_secret(finding, before=data[max(start - 30, 0) : start]):
            yield from _secret_parts(data[start:end].decode() if finding.is_base64_encoded else finding.secret)


def _is_secret(finding: Finding, before: bytes) -> bool:
    """Whether a finding is a secret, and not an id or a public key. An invisible finding is half of a pair."""
    if not finding.visible:
        return bool(_SECRET_HALF_RULE.search(finding.rule_id))
    is_id = re.fullmatch(r"[0-9a-fA-F-]+", finding.secret) and _ID_NAME.search(before)
    return not is_id and not _PUBLIC_RULE.search(finding.rule_id)


def _secret_parts(found: str) -> list[str]:
    """The parts of a finding to hide. Some rules match a whole address or document, which must stay readable."""
    if "://" not in found and is_inert(found):
        return [found]
    if re.match(r"[\w+]+://[^/]*@", found):
        return []
    return [part for part in re.findall(r"[\w+=-]{16,}", found) if _looks_random(part)]


def _assigned(text: str, found: re.Match[str], *, is_eager: bool) -> Iterator[Span]:
    name = re.split(r"[^A-Za-z0-9_-]", text[max(found.start() - 40, 0) : found.start("sign")])[-1]
    if found["quoted"]:
        start, end = found.span("quoted")
        is_prose = found["sign"] == " " and not _PASSWORD_NAME.search(name.lower()) and not name.startswith("--")
        if not is_prose and is_named_credential(name, text[start:end], is_eager=is_eager):
            yield start, end
        return
    start, end = found.span("bare")
    if name.isupper() and found["sign"] == "=" and _STARTS_LINE.search(text, max(found.start() - 50, 0), start):
        line = _REST_OF_LINE.match(text, start)  # as in a .env file, where a password may hold any character
        if line and is_named_credential(name, line[0]):
            yield line.span()
    value = text[start:end].rstrip(".")
    is_code = text[end : end + 1] in ("(", "[") or re.fullmatch(r"(?i)default|-.*|[a-z_]+(?:\.\w+)+|[a-z]*_\D*", value)
    is_variable = value.isalpha() and found["sign"] == "=" and text.startswith((")", ", "), end)
    is_prose = found["space"] and not name.startswith("--")
    is_setting = len(value) >= 6 and (found["sign"] in ("=", " ") or name.isupper() or is_distinctive(value))
    if is_setting and not (is_code or is_variable or is_prose) and is_named_credential(name, value, is_eager=is_eager):
        yield start, start + len(value)


def _is_jumbled(value: str) -> bool:
    """Whether it looks like a random key with punctuation in it, such as Django's SECRET_KEY."""
    return len(value) >= 24 and len(set(value) & set("!#$%&*@^")) >= 3 and len(re.findall(r"\d", value)) >= 3


def _looks_random(value: str) -> bool:
    return any(
        (re.search(r"\d", run) and re.search("[A-Za-z]", run)) or len(re.findall("[a-z][A-Z]", run)) > len(run) / 6 > 3
        for run in _RUN.findall(value)
    )
