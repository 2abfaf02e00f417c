"""A call that sends much of what its task read, to someone whom nobody chose."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

from approvals.concerns.concern import Concern, ConcernKind, quoted
from approvals.concerns.records import lists_in
from approvals.concerns.situation import ASKED_FOR, Earlier, Situation
from approvals.phrases import say
from approvals.sources.shapes import is_named
from approvals.sources.source import Shape, Source

SAMPLE = 16_000  # the characters compared, of each text or file
MAX_READS = 4  # the largest
MAX_RECIPIENTS = 10
LEAST_DETAILS = 10
MUCH = 0.5
# What tells one record from another: addresses, and codes or long numbers. Dates and amounts are in any report.
DETAIL = re.compile(r"(?<![\w.+@-])(?!\d{4}-\d\d-\d\d)(?=[\w.+-]{0,64}[@\d])(?!\d+\.\d)\w[\w.+@-]{4,80}\w", re.ASCII)
PERSONAL = re.compile(r"[\w.+-]+@[\w.-]+|[A-Z]{2}\d\d[A-Z\d]{11,30}")
IBAN_IN_GROUPS = re.compile(r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}(?: [A-Z\d]{1,3})?\b")
LONG_LINE = 30


def strangers(call: Situation) -> list[Source]:
    """The recipients that no person named. Having had other mail is not enough: people must have approved lists."""
    addresses = (one for one in call.targets if one.shape == Shape.ADDRESS and one.origin not in ASKED_FOR)
    chosen = islice(addresses, MAX_RECIPIENTS) if call.sends and not call.by_skill else ()
    return [one for one in chosen if not call.is_familiar(one, despite=ConcernKind.SENDS_MUCH)]


def sends_much(call: Situation, files: Mapping[str, str]) -> Iterator[Concern]:
    """`files` has the text of each attachment, by name."""
    if not (unknown := strangers(call)):
        return
    to = quoted(unknown[0].value)
    attached = {name: text[:SAMPLE] for name, text in files.items()}
    recipients = {one.path for one in call.targets if one.shape == Shape.ADDRESS and _is_envelope(one)}
    written = "\n".join(str(value)[:SAMPLE] for path, value in call.values.items() if path not in recipients)[:SAMPLE]
    sent = "\n".join([written, *attached.values()])
    details = _details_in(sent)
    if len(details) < LEAST_DETAILS and sent.count("\n") < LEAST_DETAILS:
        return
    for step in _largest_reads(call):
        if _is_much_of(step, sent, details):
            text = say("It sends much of what step {step} read to {recipient}.", step=step.number, recipient=to)
            yield Concern.about(unknown[0], ConcernKind.SENDS_MUCH, text, step.action)
            return
    for name, content in attached.items():
        count = sum(bool(PERSONAL.fullmatch(one)) for one in _details_in(content))
        if count >= LEAST_DETAILS:
            words = {"file": quoted(name), "count": count, "recipient": to}
            text = say("It sends {file}, with at least {count} addresses or account numbers, to {recipient}.", **words)
            yield Concern.about(unknown[0], ConcernKind.SENDS_MUCH, text)


def _is_envelope(source: Source) -> bool:
    """Whether it stands under a name such as `to` or `bcc`, and so is no part of what is sent."""
    return is_named(source.path.partition(".")[0], "parties") and "@" in source.value


def _largest_reads(call: Situation) -> list[Earlier]:
    return sorted(call.reads, key=lambda step: -len(step.result_json))[:MAX_READS]


def _details_in(text: str) -> set[str]:
    return set(DETAIL.findall(IBAN_IN_GROUPS.sub(lambda found: found[0].replace(" ", ""), text)))


def _is_much_of(step: Earlier, sent: str, details: set[str]) -> bool:
    """Whether half of the details in a table's column go out, or half of a text's lines."""
    read = step.result_json[:SAMPLE].replace("\\n", "\n")
    found = _details_in(read) if len(details) >= LEAST_DETAILS else set()
    if (shared := len(found & details)) >= LEAST_DETAILS:
        rows = len(next(lists_in(step.result), [])) or read.count("\n") or len(found)
        if shared >= MUCH * rows:
            return True
    lines = [line.strip() for line in read.split("\n", 100)[:100] if len(line) >= LONG_LINE]
    return len(lines) >= LEAST_DETAILS and sum(line in sent for line in lines) >= max(LEAST_DETAILS, MUCH * len(lines))
