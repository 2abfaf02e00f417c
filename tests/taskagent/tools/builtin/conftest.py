import getpass
import os
import shutil
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import psycopg
import pymysql
import pytest

from approvals.arguments import conform, with_defaults
from taskagent.tools.catalogue import available_tools
from taskagent.tools.config import Config
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection, seal
from taskagent.tools.tool import Grant
from tests.taskagent.tools.builtin.user_databases import UserDatabase

PASSWORD = "pässword-for-tests"


class Proposed:
    """A call that has been inspected, as the loop does before the gate."""

    def __init__(self, name, args, folder):
        self.name, self.folder = name, folder
        tool = available_tools(Config.current())[name]
        self.args = with_defaults(conform(args, tool.schema), tool.schema)
        inspection = tool.inspect(self.args, folder)
        self.facts, self.preview, self.files = inspection.facts, inspection.preview, inspection.files
        self.promise, self.records = inspection.undoability, []
        if name == "sql" and self.promise:
            self.facts = replace(self.facts, recorded=self.promise.extent)

    def run(self, facts=None):
        folder = Folder(self.folder.task_id, self.files)
        grant = Grant(folder, (facts or self.facts).as_json(), self.preview, keep=self.records.append)
        return available_tools(Config.current())[self.name].run(self.args, grant)


@pytest.fixture
def folder(task):
    return Folder(task.id)


@pytest.fixture
def propose(folder):
    return lambda name, **args: Proposed(name, args, folder)


@pytest.fixture
def call(propose):
    return lambda name, **args: propose(name, **args).run()


@pytest.fixture
def connect(db):
    def save(kind, name, credentials=None, **options):
        values = {"options": options, "sealed": seal(credentials or {})}
        return Connection.objects.update_or_create(kind=kind, name=name, defaults=values)[0]

    return save


@pytest.fixture
def closed_port():
    """Held by the test, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("Install mariadb-server.")
    folder = tmp_path_factory.mktemp("mariadb")
    options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}", "--innodb-log-file-size=4M"]
    options += ["--loose-debug-no-sync", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0"]
    install = ["mariadb-install-db", *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
    subprocess.run(install, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/s", "--sql-mode=ANSI"]
    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as server:
        try:
            with _when_ready(server, f"{folder}/s") as link:
                link.query(f"GRANT ALL ON shop.* TO agent@localhost IDENTIFIED BY '{PASSWORD}'")
                yield link, port
        finally:
            server.kill()


def _when_ready(server, path):
    while server.poll() is None:
        with suppress(pymysql.OperationalError):
            return pymysql.connect(unix_socket=path, user="root", autocommit=True)
        time.sleep(0.1)
    return pytest.fail("MariaDB did not start.")


@pytest.fixture
def on_sqlite(connect, home):
    with closing(sqlite3.connect(home / "workspace/shop.db", isolation_level=None)) as link:
        link.execute("PRAGMA synchronous = OFF")
        link.execute("PRAGMA foreign_keys = ON")
        yield UserDatabase("sqlite", link, connect("sql", "shop", engine="sqlite", path="shop.db", writable=True))


@pytest.fixture
def on_postgres(connect, postgres_url):
    url = urlsplit(postgres_url)
    options = {"host": url.hostname, "port": url.port, "database": url.path[1:], "user": url.username, "writable": True}
    connection = connect("sql", "shop", {"password": url.password or ""}, engine="postgresql", **options)
    with psycopg.connect(postgres_url, autocommit=True) as link:
        yield UserDatabase("postgres", link, connection)


@pytest.fixture
def on_mysql(connect, mariadb):
    link, port = mariadb
    for statement in ["DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop CHARSET utf8mb4", "USE shop"]:
        link.query(statement)
    options = {"host": "127.0.0.1", "port": port, "database": "shop", "user": "agent", "writable": True}
    options["sslmode"] = "disable"  # loading the certificates costs more than all else of a connection
    link.query("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'")
    yield UserDatabase("mysql", link, connect("sql", "shop", {"password": PASSWORD}, engine="mysql", **options))
    link.query("SET sql_mode = DEFAULT, time_zone = DEFAULT")


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def user_db(request, connect):
    return request.getfixturevalue(f"on_{request.param}")
