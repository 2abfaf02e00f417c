"""How well, and how fast, credentials are found. Every credential is invented.

Usage: python -m benchmarks.credentials [FILE ...]

Each FILE is ordinary text, in which whatever is concealed counts as a false alarm. JSON Lines are read as records.
"""

import json
import random
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any
from uuid import UUID

import django
from django.conf import settings

from approvals.masking import concealed
from approvals.scanner import load_rules
from tests.invented_credentials import KINDS, invented

SEEDS = 20
SENTENCES = ["{}", "It fails with {}, as before.", "Try it ({}).", "密钥是{}。", "<td>{}</td>"]
ID_NAMES = ["id", "key", "sha", "etag", "next_page_token", "heroku_app_id", "datadog_trace_id", "idempotency_key"]
HOSTILE = ["a", "api_key=", "x://a:", "-----BEGIN " + "PRIVATE KEY-----", "eyJhbGciOi.", "bearer ", "curl -H ", "sk-"]


def report_recall() -> None:
    missed = Counter[str]()
    for kind in KINDS:
        for seed in range(SEEDS):
            text, secret = invented(kind, seed)
            missed[kind] += secret[-16:] in concealed(SENTENCES[seed % len(SENTENCES)].format(text))[0]
    total = len(KINDS) * SEEDS
    print(f"Concealed {total - missed.total()} of {total}, in {len(KINDS)} formats. Missed: {dict(+missed)}")


def report_alarms(name: str, values: list[Any]) -> None:
    began = time.process_time()
    found = {secret for value in values for secret in concealed(value)[1].values()}
    seconds, megabytes = time.process_time() - began, len(json.dumps(values)) / 1e6
    print(f"{name}: {megabytes:.1f} MB, {seconds / megabytes:.2f} s a MB, {len(found)} concealed {sorted(found)[:8]}")


def ids() -> list[dict[str, str]]:
    chance = random.Random(0)
    forms = [lambda: str(UUID(int=chance.getrandbits(128))), lambda: chance.randbytes(chance.choice([16, 20])).hex()]
    return [{name: chance.choice(forms)() for name in ID_NAMES} for _ in range(2000)]


def read(path: Path) -> list[Any]:
    return list(map(json.loads, path.read_text().splitlines())) if path.suffix == ".jsonl" else [path.read_text()]


def main() -> None:
    settings.configure(SECRET_KEY="benchmark")
    began = time.process_time()
    rules = load_rules().rules
    print(f"{len(rules)} rules {rules.cache_status} in {time.process_time() - began:.2f} s")
    report_recall()
    report_alarms("16,000 ids and hashes", [ids()])
    report_alarms("Django's source", [path.read_text() for path in Path(django.__file__).parent.rglob("*.py")])
    for path in map(Path, sys.argv[1:]):
        report_alarms(path.name, read(path))
    for piece in HOSTILE:
        seconds = []
        for size in (250_000, 1_000_000):
            began = time.process_time()
            concealed(piece * (size // len(piece)))
            seconds.append(f"{time.process_time() - began:.2f}")
        print(f"{piece!r} repeated to 0.25 MB and to 1 MB: {' and '.join(seconds)} s")


if __name__ == "__main__":
    main()
