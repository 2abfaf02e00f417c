"""Reads a document in a process of its own, since a small file can make any parser loop, swell or crash."""

import json
import resource
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict

from taskagent.documents.document import Document, DocumentError, parse

SECONDS = 30
MEGABYTES = 1024


def read_document(content: bytes, format: str, encoding: str | None = None) -> Document:
    order = json.dumps({"format": format, "encoding": encoding, "seconds": SECONDS, "megabytes": MEGABYTES})
    command = [sys.executable, "-I", "-m", "taskagent.documents", order]
    try:
        done = subprocess.run(command, input=content, env={}, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise DocumentError(f"Reading it was stopped after {SECONDS} seconds. Split it into parts.") from None
    if done.returncode:
        raise DocumentError(f"It is damaged, or reading it takes more than {MEGABYTES} MB of memory.")
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise DocumentError(answer["error"])
    return Document(**answer)


def answer(format: str, encoding: str | None, seconds: int, megabytes: int) -> None:
    """The other process's side. Its limit of CPU time ends it even if its parent was killed."""
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: seconds + 1, resource.RLIMIT_AS: megabytes * 2**20}
    for kind, most in limits.items():
        with suppress(ValueError):  # it is lower already
            resource.setrlimit(kind, (most, most))
    try:
        found = asdict(parse(sys.stdin.buffer.read(), format, encoding))
    except DocumentError as error:
        found = {"error": str(error)}
    sys.stdout.buffer.write(json.dumps(found, ensure_ascii=False).encode(errors="replace"))
