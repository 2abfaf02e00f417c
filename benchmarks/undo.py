"""What it costs to record a SQL write and to undo it, at 100, 10,000 and 100,000 rows.

Plain and Recorded are the tool's whole run, from connecting to the commit. Recorded includes storing the record.
The aim is a ratio of at most 4 between them at 10,000 rows.

Usage: python -m benchmarks.undo [--postgres postgresql://USER@HOST/postgres] [--rows 10000 ...] [DATABASE ...]

PostgreSQL is measured if a server is named, here or in TEST_POSTGRES_URL. MariaDB is started if it is installed.
"""

import argparse
import getpass
import os
import resource
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import psycopg
import pymysql

from approvals.analysis.facts import Extent, Facts, Kind
from benchmarks.scratch import measure, scratch_database

COLUMNS = "id integer PRIMARY KEY, day date, customer varchar(60), quantity integer, amount decimal(10, 2), note text"
WRITES = {
    "UPDATE": "UPDATE orders SET amount = amount * 1.19 WHERE id > 0",
    "DELETE": "DELETE FROM orders WHERE id > 0",
    "INSERT": "INSERT INTO orders SELECT id + 1000000, day, customer, quantity, amount, note FROM model",
    "DROP TABLE": "DROP TABLE orders",
}
HEADS = ["Database", "Write", "Rows", "Card", "Plain", "Recorded", "Ratio", "Plan", "Undo", "MB: recorded, plan, undo"]
AIM_ROWS, AIM_RATIO = 10_000, 4
Options = dict[str, Any]  # of a connection


@contextmanager
def on_sqlite(_url: str) -> Iterator[Options]:
    with tempfile.NamedTemporaryFile(suffix=".sqlite3") as file:
        yield {"engine": "sqlite", "path": file.name}


@contextmanager
def on_postgres(url: str) -> Iterator[Options]:
    with scratch_database(url) as own:
        parts = urlsplit(own)
        place = {"host": parts.hostname, "port": parts.port, "database": parts.path[1:], "user": parts.username}
        yield {"engine": "postgresql", "password": parts.password or "", **place}


@contextmanager
def on_mariadb(_url: str) -> Iterator[Options]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(install, check=True, capture_output=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/s"]
        with subprocess.Popen([_mariadb() or "", *options], stderr=subprocess.DEVNULL) as server:
            try:
                _create_database(server, f"{folder}/s")
                yield {"engine": "mysql", "host": "127.0.0.1", "port": port, "database": "shop", "user": "root"}
            finally:
                server.kill()


DATABASES: dict[str, Callable[[str], AbstractContextManager[Options]]] = {
    "sqlite": on_sqlite,
    "postgres": on_postgres,
    "mariadb": on_mariadb,
}


def _mariadb() -> str | None:
    return shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")


def _create_database(server: "subprocess.Popen[bytes]", path: str) -> None:
    while server.poll() is None:
        with suppress(pymysql.OperationalError), pymysql.connect(unix_socket=path, user="root") as link:
            link.cursor().execute("CREATE DATABASE shop CHARSET utf8mb4")
            return
        time.sleep(0.1)
    raise RuntimeError("MariaDB did not start.")


class Bench:
    """The real tool and Restorer, with records kept as a task's are: compressed, encrypted and committed."""

    def __init__(self, options: Options) -> None:
        from approvals.models import Action, Revision
        from taskagent.accounts.people import ensure_account
        from taskagent.tasks.models import Step
        from taskagent.tasks.verbs.submit import submit
        from taskagent.tools.builtin.sql import Sql
        from taskagent.tools.folder import Folder
        from taskagent.tools.models import Connection, seal

        self.options, task = options, submit(ensure_account("ada", "admin"), "Change the orders.")
        public = {name: value for name, value in options.items() if name != "password"} | {"writable": True}
        sealed = seal({"password": options.get("password", "")})
        self.tool = Sql(
            [Connection.objects.create(kind="sql", name="shop", options=public, sealed=sealed)], joins_files=False
        )
        self.folder = Folder(task.pk)
        self.write_step, self.undo_step = (
            Step.objects.create(task=task, action=Action.objects.create(tool=name), number=number, turn=number)
            for number, name in enumerate(["sql", "undo"], 1)
        )
        promised = replace(Facts.of(Kind.WRITE), recorded=Extent.WHOLLY).as_json()
        for step in (self.write_step, self.undo_step):
            step.action.revision = Revision(action=step.action, facts=promised)

    def fill(self, rows: int) -> None:
        """`model` has the rows with which `orders` starts each time."""
        self.sql("DROP TABLE IF EXISTS model", f"CREATE TABLE model ({COLUMNS})")
        values = [
            f"({n}, '2031-{n % 12 + 1:02}-{n % 28 + 1:02}', 'customer{n * 7919 % 20000}@example.com', {n % 5 + 1}, "
            f"{n * 104729 % 99999 / 100 + 1:.2f}, 'Leave parcel {n * 15485863 % 10**8:x} by the door')"
            for n in range(1, rows + 1)
        ]
        self.sql(*(f"INSERT INTO model VALUES {', '.join(values[at : at + 5000])}" for at in range(0, rows, 5000)))

    def reset(self) -> None:
        self.sql("DROP TABLE IF EXISTS orders", f"CREATE TABLE orders ({COLUMNS})")
        self.sql(
            "INSERT INTO orders SELECT * FROM model", f"ANALYZE {'TABLE' * (self.options['engine'] == 'mysql')} orders"
        )

    def sql(self, *statements: str) -> list[Any]:
        with closing(self._connect()) as link:
            cursor = link.cursor()
            for statement in statements:
                cursor.execute(statement)
            rows = list(cursor.fetchall()) if cursor.description else []
            link.commit()
        return rows

    def inspect(self, query: str) -> Any:
        return self.tool.inspect({"query": query}, self.folder)

    def write(self, query: str, seen: Any, *, is_recorded: bool) -> None:
        from approvals.undoability import WHOLLY
        from taskagent.tasks.engine.undo.records import Keeper
        from taskagent.tools.tool import Grant

        if seen.undoability != WHOLLY:
            raise RuntimeError(f"The card says {seen.undoability}.")
        facts = replace(seen.facts, recorded=Extent.WHOLLY if is_recorded else Extent.NOT).as_json()
        self.tool.run({"query": query}, Grant(self.folder, facts, seen.preview, keep=Keeper(self.write_step)))

    def plan(self) -> str:
        from taskagent.tasks.engine.undo.records import load
        from taskagent.tools.undo.restorers import restorer_of

        record = load(self.write_step)
        return restorer_of(record).plan(record, []).digest

    def undo(self, digest: str) -> None:
        from taskagent.tasks.engine.undo.records import Keeper, load
        from taskagent.tools.undo.restorers import restorer_of

        record = load(self.write_step)
        restorer_of(record).restore(record, [], digest, Keeper(self.undo_step))

    def check(self) -> None:
        ours, theirs = (self.sql(f"SELECT * FROM {name} ORDER BY id") for name in ("orders", "model"))
        if ours != theirs:
            raise RuntimeError("The undo did not restore the table.")

    def _connect(self) -> Any:
        options = self.options
        if options["engine"] == "sqlite":
            return sqlite3.connect(options["path"])
        place: Options = {name: options.get(name) for name in ("host", "port", "user", "password")}
        if options["engine"] == "mysql":
            return pymysql.connect(database=options["database"], **place)
        return psycopg.connect(dbname=options["database"], **place)


class Cost(NamedTuple):
    ms: float
    megabytes: float  # by which the process grew at most


def here(work: Callable[[], Any]) -> tuple[Cost, Any]:
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    result = work()
    seconds, grown = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return Cost(seconds * 1000, grown / 1024), result


def apart(work: Callable[[], Any]) -> tuple[Cost, Any]:
    """Runs it in a copy of this process, since memory that earlier work has freed would hide what it takes."""
    from django.db import connections

    connections.close_all()
    receiving, sending = get_context("fork").Pipe(duplex=False)
    child = get_context("fork").Process(target=lambda: sending.send(here(work)))
    child.start()
    sending.close()
    cost, result = receiving.recv()
    child.join()
    return cost, result


def one_round(bench: Bench, query: str, run: Callable[[Callable[[], Any]], tuple[Cost, Any]]) -> list[Cost]:
    """The cost of the card, the plain write, the recorded one, the plan and the undo."""
    bench.reset()
    card, seen = run(partial(bench.inspect, query))
    plain = run(partial(bench.write, query, seen, is_recorded=False))[0]
    bench.reset()
    recorded = run(partial(bench.write, query, seen, is_recorded=True))[0]
    plan, digest = run(bench.plan)
    undo = run(partial(bench.undo, digest))[0]
    run(bench.check)
    return [card, plain, recorded, plan, undo]


def median_times(bench: Bench, query: str) -> list[float]:
    rounds = [one_round(bench, query, here) for _ in range(3)]
    return [median(cost.ms for cost in column) for column in zip(*rounds, strict=True)]


def report(name: str, options: Options, sizes: list[int]) -> None:
    """A new copy of the process is slow at first, so work that is short is timed again, three times in one copy."""
    bench = Bench(options)
    bench.fill(10)
    for query in WRITES.values():  # so that everything has been imported
        one_round(bench, query, here)
    for rows in sizes:
        apart(partial(bench.fill, rows))
        for verb, query in WRITES.items():
            costs = one_round(bench, query, apart)
            times = [cost.ms for cost in costs] if rows > AIM_ROWS else apart(partial(median_times, bench, query))[1]
            card, plain, recorded, plan, undo = times
            verdict = (" (met)" if recorded <= AIM_RATIO * plain else " (missed)") * (rows == AIM_ROWS)
            cells = [f"{one:,.0f}" for one in (rows, card, plain, recorded)] + [f"{recorded / plain:.1f}{verdict}"]
            memory = ", ".join(f"{cost.megabytes:.0f}" for cost in costs[2:])
            print("|", " | ".join([name, verb, *cells, f"{plan:,.0f}", f"{undo:,.0f}", memory]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--postgres", default=os.environ.get("TEST_POSTGRES_URL", ""))
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("databases", nargs="*", metavar="DATABASE", help=" or ".join(DATABASES))
    given = parser.parse_args()
    available = ["sqlite", *["postgres"] * bool(given.postgres), *["mariadb"] * bool(_mariadb())]
    if missing := set(given.databases) - set(available):
        parser.error(f"{min(missing)} is not available. Choose from {', '.join(available)}.")
    print("Times are in ms.\n\n|", " | ".join(HEADS), "|\n" + "|---" * len(HEADS) + "|", flush=True)
    for name in given.databases or available:
        with DATABASES[name](given.postgres) as options:
            measure("benchmarks.undo", "report", name, options, given.rows or [100, 10_000, 100_000])
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
