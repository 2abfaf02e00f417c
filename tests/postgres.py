"""Chooses the tests that CI runs on PostgreSQL, after all have run on SQLite.

They are the tests marked `postgres`, and enough others to send each kind of statement that was sent on SQLite.
With `--statements FILE`, a run on SQLite writes down who sent what, and a run on PostgreSQL chooses by it.
"""

import inspect
import json
import os
import re
import zlib
from functools import cache
from pathlib import Path

import pytest
from django.db import connection

from tests.server import PROCESS_FIXTURES

IS_ON = "TEST_DATABASE_URL" in os.environ
PRODUCT = tuple(f"{Path(__file__).parents[1] / package}/" for package in ("approvals", "memory", "taskagent"))
COLUMN = re.compile(r'(?:"\w+"|\b[A-Z]\d+)\."\w+"(?: AS "\w+")?')
SET_COLUMN = re.compile(r'"\w+"(?= = )')
PLAIN = {"AND", "ASC", "DESC", "IN", "IS", "LIMIT", "NOT", "NULL", "OR", "s"}


def pytest_addoption(parser):
    parser.addoption("--statements", help="A file. Written on SQLite, and chooses the tests on PostgreSQL.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if IS_ON or not (file := item.config.getoption("--statements")):
        return (yield)
    sent = []

    def record(execute, sql, values, many, context):
        outcome = "refused"  # which on PostgreSQL spoils the whole transaction
        try:
            result = execute(sql, values, many, context)
            outcome = _oddities(values)
            return result
        finally:
            if _is_sent_by_the_product():
                sent.append([f"{kind} {outcome}" for kind in _kinds(sql)])

    with connection.execute_wrapper(record):
        result = yield
    with Path(file).open("ab", buffering=0) as lines:  # in one write, since the workers share the file
        lines.write(json.dumps([item.nodeid, len(sent), sorted(set().union(*sent))]).encode() + b"\n")
    return result


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if not item.get_closest_marker("sqlite_only" if IS_ON else "postgres_only")]
    if IS_ON and (file := config.getoption("--statements")):
        chosen = _choose(list(filter(_uses_test_database, items)), Path(file))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in chosen])
        items[:] = [item for item in items if item.nodeid in chosen]


def _is_sent_by_the_product():
    frame = inspect.currentframe()
    while frame and not frame.f_code.co_filename.startswith(PRODUCT):
        frame = frame.f_back
    return frame is not None


def _choose(items, file):
    """Starts with the marked tests and those that SQLite did not run, and adds the cheapest for what is missing."""
    cost, sent = {}, {}
    for test, count, statements in map(json.loads, file.read_text().splitlines()):
        cost[test], sent[test] = count + 50, set(statements)
    chosen = {item.nodeid for item in items if _is_marked(item) or item.nodeid not in sent}
    covered = set().union(*(sent.get(test, ()) for test in chosen))
    missing = {item.nodeid: sent[item.nodeid] for item in items if item.nodeid not in chosen}
    while missing := {test: rest for test, statements in missing.items() if (rest := statements - covered)}:
        best = max(missing, key=lambda test: len(missing[test]) / cost[test])
        chosen.add(best)
        covered |= missing[best]
    return chosen


def _uses_test_database(item):
    """A server has a database of its own, and the pages in a browser are checked apart from their queries."""
    uses_one = "django_db_setup" in item.fixturenames or item.get_closest_marker("django_db")
    return uses_one and PROCESS_FIXTURES.isdisjoint(item.fixturenames) and not item.get_closest_marker("browser")


def _is_marked(item):
    """A test that commits counts as marked, since it is about transactions, locks or races."""
    commits = "transactional_db" in item.fixturenames
    commits |= any(marker.kwargs.get("transaction") for marker in item.iter_markers("django_db"))
    return commits or item.get_closest_marker("postgres") or item.get_closest_marker("postgres_only")


@cache
def _kinds(sql):
    """One for its keywords, functions and tables, and one for each column that it sets. Django sees to the rest."""
    words = set(re.findall(r'[A-Za-z_."]+', SET_COLUMN.sub("", rest := COLUMN.sub("", sql)))) - PLAIN
    columns = (f"{sql.split()[1]} {name}" for name in SET_COLUMN.findall(rest))
    return [zlib.crc32(kind.encode()) for kind in (" ".join(sorted(words)), *columns)]


def _oddities(values):
    """What SQLite stores and PostgreSQL may refuse. A statement that carries one counts as another statement."""
    texts = [value for value in values or () if isinstance(value, str)]
    found = [odd for odd in ("\0", r"\u0000", "NaN", "Infinity") if any(odd in text for text in texts)]
    return found + ["long"] * any(len(text) > 100 for text in texts)
