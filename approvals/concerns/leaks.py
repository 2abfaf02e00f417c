"""A call that sends much of what its task read, to someone whom nobody chose."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from itertools import islice

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.records import lists_in
from approvals.concerns.situation import ASKED_FOR, Earlier, Situation
from approvals.phrases import say
from approvals.sources.source import Shape, Source

SAMPLE = 16_000  # the characters compared, of each text or file
MAX_READS = 4  # the largest
LEAST_DETAILS = 10
MUCH = 0.5
# What tells one record from another: addresses, and codes or long numbers. Dates and amounts are in any report.
DETAIL = re.compile(r"(?<![\w.+@-])(?!\d{4}-\d\d-\d\d)(?=[\w.+-]{0,64}[@\d])(?!\d+\.\d)\w[\w.+@-]{4,80}\w", re.ASCII)
PERSONAL = re.compile(r"[\w.+-]+@[\w.-]+|[A-Z]{2}\d\d[A-Z\d]{11,30}")
LONG_LINE = 30
OFFICE_TEXT = re.compile(r"xl/sharedStrings\.xml|xl/worksheets/sheet1\.xml|word/document\.xml")
TAG = re.compile(r"<[^<>]*>")


def strangers(call: Situation) -> list[Source]:
    """The recipients that no person named, and that people have not come to approve."""
    addresses = (one for one in call.targets if one.shape == Shape.ADDRESS and one.origin not in ASKED_FOR)
    is_free_to_choose = call.sends and not call.by_skill
    return [one for one in islice(addresses, 10) if not call.is_familiar(one.value)] if is_free_to_choose else []


def sends_much(call: Situation, files: Mapping[str, bytes]) -> Iterator[Concern]:
    if not (unknown := strangers(call)):
        return
    to = quoted(unknown[0].value)
    attached = {name: _text_of(content) for name, content in files.items()}
    written = "\n".join(str(value)[:SAMPLE] for value in call.values.values())[:SAMPLE]
    sent = "\n".join([written, *attached.values()])
    details = set(DETAIL.findall(sent))
    if len(details) < LEAST_DETAILS and sent.count("\n") < LEAST_DETAILS:
        return
    for step in sorted(call.reads, key=lambda step: -len(step.result_json))[:MAX_READS]:
        if _is_much_of(step, sent, details):
            text = say("It sends much of what step {step} read to {recipient}.", step=step.number, recipient=to)
            yield Concern.about(unknown[0], ConcernKind.SENDS_MUCH, text, step.action)
            return
    for name, content in attached.items():
        count = sum(bool(PERSONAL.fullmatch(one)) for one in set(DETAIL.findall(content)))
        if count >= LEAST_DETAILS:
            words = {"file": quoted(name), "count": count, "recipient": to}
            text = say("It sends {file}, with at least {count} addresses or account numbers, to {recipient}.", **words)
            yield Concern.about(unknown[0], ConcernKind.SENDS_MUCH, text)


def _is_much_of(step: Earlier, sent: str, details: set[str]) -> bool:
    """Whether half of the details in a table's column go out, or half of a text's lines."""
    read = step.result_json[:SAMPLE].replace("\\n", "\n")
    found = set(DETAIL.findall(read)) if len(details) >= LEAST_DETAILS else set()
    if (shared := len(found & details)) >= LEAST_DETAILS:
        rows = len(next(lists_in(step.result), [])) or read.count("\n") or len(found)
        if shared >= MUCH * rows:
            return True
    lines = [line.strip() for line in read.split("\n", 100)[:100] if len(line) >= LONG_LINE]
    return len(lines) >= LEAST_DETAILS and sum(line in sent for line in lines) >= max(LEAST_DETAILS, MUCH * len(lines))


def _text_of(content: bytes) -> str:
    """The beginning of a file's text. Of a workbook or a Word document, that is unpacked."""
    if not content.startswith(b"PK"):
        return content[:SAMPLE].decode(errors="ignore")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as packed:
            names = [name for name in packed.namelist() if OFFICE_TEXT.fullmatch(name)][:2]
            parts = [packed.open(name).read(4 * SAMPLE).decode(errors="ignore") for name in names]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError):
        return ""
    return " ".join(" ".join(TAG.sub(" ", part).split())[:SAMPLE] for part in parts)
