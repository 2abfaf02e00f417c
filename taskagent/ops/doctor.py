"""What `taskagent doctor` looks at."""

import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile

import psycopg
import redis
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import DatabaseError, connection
from django.db.models import QuerySet, Sum
from django.db.models.functions import Length

from approvals.encryption import digest_key_marker
from taskagent import home
from taskagent.embeddings import check_embedder, configured
from taskagent.ops import database
from taskagent.ops.health import STUCK_SECONDS, WriteProbe
from taskagent.ops.lateness import late_work
from taskagent.ops.model_probe import probe_model
from taskagent.ops.retention import Retention
from taskagent.outages import Outage, outage_behind
from taskagent.tasks.engine.guards import unpriced_tiers
from taskagent.tasks.models import KeptData, KeptRecord, Purge, Worker
from taskagent.tasks.models.housekeeping import WORKSPACE_MARKER, key_marker
from taskagent.tools.config import Config
from taskagent.tools.connections.editing import probe
from taskagent.tools.connections.model import probe_endpoint
from taskagent.tools.errors import ToolError
from taskagent.tools.llm import has_model
from taskagent.tools.llm.tiers import NO_MODEL, Endpoint
from taskagent.tools.mcp.pool import probe_server
from taskagent.tools.models import Connection

MIN_FREE_BYTES = 100 * 2**20
PROBE_SECONDS = 600
Check = Callable[[], str]  # says what it found, or raises what is wrong


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    words: str
    is_note: bool = False  # it works, though not quite as it was asked to


def examine(*, probes_models: bool = False) -> Iterator[Finding]:
    yield _run("Data folder", _data_folder)
    yield (of_database := _run("Database", _database))
    yield _run("Broker", _broker)
    if not of_database.ok:
        yield Finding("Workers, models and connections", False, "Not checked, as they need the database.")
        return
    config = Config.current()
    scrub = config.scrub
    for subject, check in _checks_that_need_the_database(config):
        yield _run(subject, check, scrub)
    yield from _probed_models(config) if probes_models else _missing_prices(config)
    yield from _late_work(scrub)
    yield from (Finding("MCP", True, scrub(note), is_note=True) for note in config.mcp.notes)


def _checks_that_need_the_database(config: Config) -> Iterator[tuple[str, Check]]:
    yield "Writes", _writes
    yield "Retention", _retention
    yield "Undo", _undo
    yield "Workers", _workers
    if settings.REDIS_URL and Worker.alive().exists():
        yield "Workspace", _shared_workspace
        yield "Secret key", _same_key
    if settings.MODEL or not has_model(config):
        yield "Model", _model_of_the_environment
    if embedder := configured():
        yield "Embeddings", partial(check_embedder, embedder)
    mcp, connections = config.mcp, config.connections
    stored = {row.name for row in connections if row.kind == Connection.Kind.MCP}
    yield from (("MCP", partial(_fail, problem)) for problem in mcp.problems)
    yield from ((f"MCP server {s.name}", partial(probe_server, s)) for s in mcp.servers if s.name not in stored)
    for row in connections:
        if not row.options.get("disabled"):
            yield f"{row.get_kind_display()} {row.name}", partial(probe, row)


def _probed_models(config: Config) -> Iterator[Finding]:
    for row in [None, *config.connections_of(Connection.Kind.MODEL)]:
        try:
            endpoint = Endpoint.from_connection(row) if row else Endpoint.from_settings()
        except ToolError:  # it is not set, or its own check has said what is wrong
            continue
        subject, findings = f"Probe of {endpoint.connection or 'TASKAGENT_MODEL'}", probe_model(endpoint, PROBE_SECONDS)
        yield Finding(
            subject, not findings.problem, config.scrub(f"{findings.problem or findings.found} {findings.cost}")
        )
        yield from (Finding(subject, True, note, is_note=True) for note in findings.notes)


def _run(subject: str, check: Check, scrub: Callable[[str], str] = str) -> Finding:
    try:
        return Finding(subject, True, scrub(check()))
    except ValidationError as error:
        words = " ".join(error.messages)
    except (ToolError, ImproperlyConfigured) as error:
        words = str(error)
    except Exception as error:  # one broken check must not hide the others
        words = f"The check itself failed, with {type(error).__name__}."
    return Finding(subject, False, scrub(words))


def _fail(problem: str) -> str:
    raise ValidationError(problem)


def _data_folder() -> str:
    home.mark_in_use(settings.HOME)
    for folder in (settings.HOME, settings.WORKSPACE):
        try:
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise ValidationError(f"Cannot write to {folder}: {error.strerror}. Check its owner and mode.") from None
    key = settings.HOME / home.KEY
    if key.exists() and key.stat().st_mode & stat.S_IROTH and settings.HOME.stat().st_mode & stat.S_IXOTH:
        raise ValidationError(f"Other users can read the secret key. Run: chmod 600 {key}")
    if (free := shutil.disk_usage(settings.HOME).free) < MIN_FREE_BYTES:
        raise ValidationError(f"{settings.HOME} has only {free // 2**20} MB free. Make room on its disk.")
    return f"{settings.HOME} has {free / 2**30:,.1f} GB free."


def _database() -> str:
    try:
        database.check_reachable()
        database.refuse_newer()
        if database.is_behind():
            raise ValidationError("It has migrations to run. Start `taskagent serve`, which runs them.")
        _check_sqlite_file()
    except (DatabaseError, psycopg.Error) as error:
        is_file = connection.vendor == "sqlite"
        advice = "Restore a backup into a new data folder." if is_file else "Check DATABASE_URL and the server."
        if (outage := outage_behind(error)) and outage != Outage.UNREACHABLE:
            advice = str(outage.label)
        raise ValidationError(f"It cannot be used: {str(error).splitlines()[0]}. {advice}") from None
    return f"{connection.display_name} answers, and is up to date."


def _check_sqlite_file() -> None:
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA quick_check(1)")
            if cursor.fetchone()[0] != "ok":
                raise DatabaseError("its file is damaged")


def _writes() -> str:
    if not (outage := WriteProbe().outage(wait=STUCK_SECONDS)):
        return "The database takes them."
    if outage != Outage.LOCKED:
        raise ValidationError(str(outage.label))
    is_file = connection.vendor == "sqlite"
    where = f"with `fuser -v {connection.settings_dict['NAME']}`" if is_file else "in pg_stat_activity"
    raise ValidationError(
        f"{outage.label} None got through in {STUCK_SECONDS} s. Find it {where}, and resume or end it."
    )


def _missing_prices(config: Config) -> Iterator[Finding]:
    if tiers := unpriced_tiers(config):
        words = (
            f"None is known for the {' and the '.join(tiers)} tier, so budgets in dollars do not count its calls. "
            "Budgets in tokens do. Set a price in the model's connection, under Settings, Connections, "
            "or with TASKAGENT_MODEL_INPUT_PRICE and TASKAGENT_MODEL_OUTPUT_PRICE."
        )
        yield Finding("Model price", True, words, is_note=True)


def _late_work(scrub: Callable[[str], str]) -> Iterator[Finding]:
    if not (all_late := late_work()):
        yield Finding("Late work", True, "None.")
    for late in all_late:
        task = f", in task {late.task_id}" if late.task_id else ""
        since = f"The longest wait began at {late.since:%Y-%m-%d %H:%M:%S} UTC{task}."
        yield Finding("Late work", False, scrub(f"{late.words} {since} {late.advice}"))


def _broker() -> str:
    if not settings.REDIS_URL:
        return "None is needed: without REDIS_URL, `taskagent serve` runs the tasks itself."
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5) as broker:
            broker.ping()
    # The errors' own words may quote a piece of the password.
    except ValueError:
        raise ValidationError("REDIS_URL must look like redis://host:6379/0.") from None
    except redis.AuthenticationError:
        raise ValidationError("Redis refused the user name or password. Check REDIS_URL.") from None
    except redis.RedisError:
        raise ValidationError("Redis does not answer. Start it, or check REDIS_URL.") from None
    return "Redis answers."


def _workers() -> str:
    if names := _names(Worker.alive()):
        return f"Alive: {names}."
    command = "worker" if settings.REDIS_URL else "serve"
    raise ValidationError(f"None is alive, so no task moves. Start `taskagent {command}`.")


def _shared_workspace() -> str:
    """Writes a new file, and waits until every worker reports it. One that has just died drops out meanwhile."""
    marker = settings.WORKSPACE / WORKSPACE_MARKER.format(secrets.token_hex(8))
    deadline = time.monotonic() + Worker.SILENCE.total_seconds()
    marker.touch()
    try:
        while blind := _names(Worker.alive().exclude(workspace_markers__contains=marker.name)):
            if time.monotonic() > deadline:
                advice = f"Mount one volume at {settings.WORKSPACE} here, and at the workspace of every other machine."
                raise ValidationError(f"A file written here is not seen by {blind}. {advice}")
            time.sleep(0.25)
    finally:
        marker.unlink(missing_ok=True)
    return "Every worker sees a file written here."


def _same_key() -> str:
    if others := _names(Worker.alive().exclude(key_marker=key_marker())):
        raise ValidationError(f"It is not the key of {others}. Give every machine the same TASKAGENT_SECRET_KEY.")
    return "Every worker has this machine's key."


def _names(workers: QuerySet[Worker]) -> str:
    return ", ".join(sorted(workers.values_list("name", flat=True)))


def _model_of_the_environment() -> str:
    if not has_model(Config.current()):
        return f"Only skills and outside agents can work. {NO_MODEL}"
    return probe_endpoint(Endpoint.from_settings())


def _retention() -> str:
    retention, purge = Retention.in_force(), Purge.current()
    tasks, entries = (f"{days} days" if days else "ever" for days in (retention.days, retention.audit_days))
    last = f" The last purge ended at {purge.ended_at:%Y-%m-%d %H:%M} UTC." if purge.ended_at else ""
    return f"Ended tasks are kept for {tasks}, and audit entries for {entries}.{last}"


def _undo() -> str:
    if not settings.UNDO_DAYS:
        return "TASKAGENT_UNDO_DAYS is 0, so nothing is recorded, and no call can be undone."
    kept = KeptRecord.objects.filter(is_dropped=False)
    size = KeptData.objects.aggregate(size=Sum(Length("sealed")))["size"] or 0
    words = f"A call can be undone for {settings.UNDO_DAYS} days. Records: {kept.count():,}, in {size / 2**20:,.1f} MB."
    if others := kept.exclude(key_marker=digest_key_marker()).count():
        words += f" Stored under another secret key, so that their calls cannot be undone: {others:,}."
    return words
