"""Gives each learned lesson, procedure and skill to the requesters whose tasks taught it.

An entry that several requesters, task types or connections taught becomes one entry for each, in that one's own words
and with its own evidence. Nothing is deleted: a text that changes is kept as a version.

Keys and texts are worked out here as they were at this migration, so that later code cannot change what it does.
"""

import hashlib
import json
import re
from collections import defaultdict
from copy import deepcopy
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.db import migrations

FIXED_BY, WORKED = " What fixed it: ", "It then worked: "
SNAPSHOT = ("text", "owner_id", "task_type", "tool", "pinned", "valid_from", "valid_until", "window")
NO_LESSON = "it is about one task or one agent"
DATABASE_TOOLS = ("sql", "describe_database", "export_table")
# Failures had no kind yet, so those of our own tools that came after the start are known by what our code said.
OUR_WORDS = re.compile(
    r"There is no tool named |The tool \S+ (is not available to this agent|has changed since)"
    r"|.* (is outside the paths that this agent may use|has no Python file that this agent may read)\.$"
    r"|You cannot write to |There is no message to read|\S+ has finished, and reads no more messages"
)
MISSING_FILE = re.compile(
    r"""
      \bno\ such\ (?:file|folder|directory) | \bno\ (?:file|folder)\ named | \bENOENT\b
    | (?:File|Directory)NotFound | NoSuchFile
    | \b(?:file|folder|directory|path)\W{1,3} (?:\S+\ )? (?:was\ |is\ )? (?:not\ found|does\ ?n.t\ exist)
    | (?:not\ found|does\ ?n.t\ exist)\W{1,3}file\b
    | (?:can\ ?n.t|can.t|could\ ?n.t|unable\ to)\ find\W{1,3} (?:the\ )? (?:file|folder|directory|path)\b
    | (?:文件夹?|目录|路径|file)\W{0,3}不存在 | 找不到.{0,3}(?:文件|目录|路径|file) | 没有那个文件
    """,
    re.IGNORECASE | re.VERBOSE,
)

Row = Any  # of a model as this migration has it


class Home(NamedTuple):
    owner_id: int
    task_type: str
    connection: str


class Narrowing:
    def __init__(self, apps: Any) -> None:
        self.memories = apps.get_model("memory", "Memory").objects
        self.tasks = apps.get_model("tasks", "Task").objects
        self.events = apps.get_model("tasks", "Event").objects
        self.steps = apps.get_model("tasks", "Step").objects
        self.terms = apps.get_model("memory", "Term").objects
        self.vectors = apps.get_model("memory", "Vector").objects
        hosts = apps.get_model("tools", "Connection").objects.filter(kind="http")
        self.hosts = {_origin(host.options.get("url")): host.name for host in hosts}

    def run(self) -> None:
        for kind in ("lesson", "procedure"):  # a procedure's amendments quote lessons
            # Those with an owner go first, as they may leave a place that a shared one moves into.
            rows = self.memories.filter(kind=kind).values_list("pk", "owner")
            for pk, _ in sorted(rows, key=lambda row: (row[1] is None, row[0])):
                memory = self.memories.get(pk=pk)
                first = memory.evidence.order_by("pk").first()
                if first and first.task_id:  # or else a person wrote it
                    self.narrow(memory, first)

    def narrow(self, memory: Row, first: Row) -> None:
        for run in memory.detail.get("runs", []):
            self.add_connections(run)
        origin = self.home_of(memory, first)
        if _was_chosen_by_an_admin(memory):
            self.note_needs(memory, origin)
            return
        by_home = defaultdict(list)
        for evidence in memory.evidence.filter(task_id__isnull=False).order_by("pk"):
            home = self.home_of(memory, evidence)
            if home and memory.owner_id in (None, home.owner_id):
                by_home[home].append(evidence)
        for run in memory.detail.get("runs", []):  # one that only followed the procedure left no evidence
            home = self.home_of(memory, cited := memory.evidence.model(memory=memory, task_id=run["task"]))
            if home and memory.owner_id in (None, home.owner_id) and home not in by_home:
                cited.event_seq = self.events.filter(task=run["task"]).latest("seq").seq
                cited.quote = f"An accepted run: {', '.join(step['tool'] for step in run['steps'])}."[:300]
                cited.save()
                by_home[home].append(cited)
        taught = {home: rows for home, rows in by_home.items() if _occurrence(rows)}
        is_local = self.is_local(memory, first)
        for home in (home for home in taught if home != origin):
            self.branch_off(memory, home, taught[home], is_local=is_local)
        if origin in taught:
            self.move(memory, origin, taught[origin], is_local=is_local)
        elif is_local or memory.owner_id is None:
            self.hold_back(memory, is_local=is_local)

    def move(self, memory: Row, home: Home, evidence: list[Row], *, is_local: bool) -> None:
        if twin := self.twin(memory, home):
            _hand_over(evidence, twin)
            memory.superseded_by = twin
            self.retire(memory, f"memory #{twin.pk} says this for its requester")
            return
        before = {name: getattr(memory, name) for name in SNAPSHOT}
        self.settle(memory, home, evidence, is_first=True)
        if {name: getattr(memory, name) for name in SNAPSHOT} != before:
            memory.versions.create(fields=before)
        if is_local:
            self.retire(memory, NO_LESSON)

    def branch_off(self, memory: Row, home: Home, evidence: list[Row], *, is_local: bool) -> None:
        if (branch := self.twin(memory, home)) is None:
            branch = self.memories.get(pk=memory.pk)  # `copy` would give an instance of today's model
            branch.pk, branch.detail, branch._state.adding = None, deepcopy(memory.detail), True
            branch.cue, branch.created_at = "", evidence[0].created_at
            self.settle(branch, home, evidence, is_first=False)
            for task in self.tasks.filter(recalled=memory, requester=home.owner_id, ended_at=None):
                task.recalled.add(branch)
            if is_local:
                self.retire(branch, NO_LESSON)
        _hand_over(evidence, branch)

    def settle(self, memory: Row, home: Home, evidence: list[Row], *, is_first: bool) -> None:
        """Puts it in its home, with nothing in it that another's task said."""
        memory.owner_id, memory.task_type = home.owner_id, home.task_type
        memory.key = key_on(home.connection, memory.key)
        plain = memory.worded_from or memory.text
        text = (
            self.lesson(memory, home, evidence, is_first)
            if memory.kind == "lesson"
            else self.procedure(memory, evidence)
        )
        if text != plain:
            memory.text, memory.worded_from = text[:4000], ""
        if not is_first:  # the journal has the goal with its secrets masked
            asked = self.events.filter(task=evidence[0].task_id, kind="submitted").first()
            memory.cue = asked.data.get("goal", "")[:500] if asked else ""
        self.save(memory)

    def lesson(self, memory: Row, home: Home, evidence: list[Row], is_first: bool) -> str:
        if is_first:
            text = memory.detail.get("failure") or memory.worded_from or memory.text
        else:
            text = _occurrence(evidence).quote.removesuffix("”") + "”"  # it may have been cut off
        fix = memory.detail.get("fix") if any(one.quote.startswith(WORKED) for one in evidence) else None
        if "failure" in memory.detail:
            memory.detail = {"failure": text} | ({"fix": fix} if fix else {})
        memory.needs = needing(_called_first(fix), [home.connection])
        return f"{text}{FIXED_BY}{fix}" if fix else str(text)

    def procedure(self, memory: Row, evidence: list[Row]) -> str:
        held = memory.detail.get("runs", [])
        theirs = self.tasks.filter(pk__in=[run["task"] for run in held], requester=memory.owner_id)
        ids = set(theirs.values_list("pk", flat=True))
        runs = [run for run in held if run["task"] in ids]
        own = self.memories.filter(kind="lesson", owner=memory.owner_id).exclude(status="retired")
        failures = [detail["failure"] for detail in own.values_list("detail", flat=True) if "failure" in detail]
        amendments = [line for line in memory.detail.get("amendments", []) if any(one in line for one in failures)]
        if not runs:  # only the last ten were kept, but evidence has each run's tools
            quote = _occurrence(evidence[::-1])
            tools = quote.quote.removeprefix("An accepted run: ").removesuffix(".").split(", ")
            older = {"task": quote.task_id, "steps": [{"tool": tool, "details": {}} for tool in tools]}
            self.add_connections(older)
            runs = [older]
        refused = {one.task_id for one in evidence if not one.supports}
        memory.detail = {"runs": [run for run in runs if run["task"] not in refused], "amendments": amendments}
        text, memory.needs = describe(memory.task_type, runs, amendments)
        if not memory.detail["runs"] and not memory.is_curated:
            memory.status, memory.strength = "retired", 0
        return text

    def note_needs(self, memory: Row, origin: Home | None) -> None:
        if runs := memory.detail.get("runs"):
            memory.needs = describe("", runs, [])[1]
        elif memory.kind == "lesson":
            connection = origin.connection if origin else ""
            memory.needs = needing(_called_first(memory.detail.get("fix")), [connection])
            memory.key = key_on(connection, memory.key)
        self.memories.filter(pk=memory.pk).update(needs=memory.needs, key=memory.key, detail=memory.detail)

    def hold_back(self, memory: Row, *, is_local: bool) -> None:
        """The task that it quotes has been purged, so nobody knows whose it is. An admin can give it an owner."""
        if is_local:
            self.retire(memory, NO_LESSON)
        elif memory.status == "active":
            memory.status, memory.strength = "candidate", 0
            memory.evidence.create(quote="Held back, since it is not known whose task it quotes.")
            self.save(memory)

    def retire(self, memory: Row, why: str) -> None:
        if memory.status != "retired":
            memory.evidence.create(quote=f"Retired, since {why}.", supports=False)
        memory.status, memory.strength = "retired", 0
        self.save(memory)

    def save(self, memory: Row) -> None:
        """If its words have changed it leaves both indexes, and taskagent enters it again when it starts."""
        updated_at, has_same_words = memory.updated_at, self.memories.filter(pk=memory.pk, text=memory.text).exists()
        memory.save()
        self.memories.filter(pk=memory.pk).update(updated_at=updated_at)
        if has_same_words and memory.status == "active":
            self.terms.filter(memory=memory).update(scope=f"{memory.owner_id or 0}:{memory.task_type}")
        else:
            self.terms.filter(memory=memory).delete()
            self.vectors.filter(memory=memory).delete()

    def twin(self, memory: Row, home: Home) -> Row:
        there = self.memories.filter(owner=home.owner_id, task_type=home.task_type).exclude(pk=memory.pk)
        return there.filter(key=key_on(home.connection, memory.key)).first()

    def home_of(self, memory: Row, evidence: Row) -> Home | None:
        task = self.tasks.filter(pk=evidence.task_id).values_list("requester", "type__name").first()
        if task is None:
            return None
        event = self.event_of(evidence) if memory.kind == "lesson" else None
        connection = self.connection_of(event.step) if event and event.step and memory.tool else ""
        return Home(task[0], task[1] or "", connection)

    def event_of(self, evidence: Row) -> Row:
        return self.events.filter(task=evidence.task_id, seq=evidence.event_seq).first()

    def is_local(self, memory: Row, first: Row) -> bool:
        if "failure" not in memory.detail:
            return False
        event, said = self.event_of(first), memory.detail["failure"].partition("“")[2][:-1]
        if MISSING_FILE.search(said):
            return True
        if event and event.step and (event.step.caller_id or not event.step.action.started_at):
            return not event.step.caller_id
        return "__" not in memory.tool and bool(OUR_WORDS.match(said))

    def connection_of(self, step: Row) -> str:
        tool = step.action.tool
        if step.caller_id or tool not in (*DATABASE_TOOLS, "http_fetch"):
            return ""
        args = step.action.revisions.latest("number").args
        return self.hosts.get(_origin(args.get("url")), "") if tool == "http_fetch" else args.get("connection") or ""

    def add_connections(self, run: dict[str, Any]) -> None:
        for done in run["steps"]:
            steps = self.steps.filter(task=run["task"], action__tool=done["tool"], action__status="succeeded")
            if found := sorted(set(map(self.connection_of, steps.select_related("action"))) - {""}):
                done["connections"] = found


def key_on(connection: str, key: str) -> str:
    return hashlib.sha256(json.dumps([key, connection]).encode()).hexdigest() if connection else key


def needing(tools: list[str], connections: list[str]) -> dict[str, list[str]]:
    names = {"tools": sorted(set(tools) - {""}), "connections": sorted(set(connections) - {""})}
    return {kind: found for kind, found in names.items() if found}


def describe(task_type: str, runs: list[Any], amendments: list[str]) -> tuple[str, dict[str, list[str]]]:
    """A procedure's text and needs. It follows the latest of the runs with the commonest order of tools."""
    orders = [[step["tool"] for step in run["steps"]] for run in runs]
    usual = runs[max(reversed(range(len(runs))), key=lambda index: orders.count(orders[index]))]["steps"]
    title = f"The steps of “{task_type}”:" if task_type else "The steps for such a goal:"
    lines = [f"{number}. {_line(step, runs)}" for number, step in enumerate(usual, start=1)]
    connections = [name for step in usual for name in step.get("connections", ())]
    return "\n".join([title, *lines, *amendments]), needing([step["tool"] for step in usual], connections)


def _line(step: dict[str, Any], runs: list[Any]) -> str:
    alike = [[one["details"] for one in run["steps"] if one["tool"] == step["tool"]] for run in runs]
    enough = 0.8 * len(runs)
    fixed = [
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in sorted(step["details"].items())
        if sum(any(details.get(name) == value for details in run) for run in alike) >= max(enough, 2)
    ]
    details = f", with {', '.join(fixed[:4])}" if fixed else ""
    return f"{step['tool']}{details}{'' if sum(map(bool, alike)) >= enough else ' (not always needed)'}"


def _was_chosen_by_an_admin(memory: Row) -> bool:
    """They wrote its text, pinned it or changed its scope. Activating it or merging into it says less."""
    scopes = {(version.fields["owner_id"], version.fields["task_type"]) for version in memory.versions.all()}
    return memory.is_reworded or memory.pinned or bool(scopes - {(memory.owner_id, memory.task_type)})


def _occurrence(evidence: list[Row]) -> Row:
    return next((one for one in evidence if one.supports and not one.quote.startswith(WORKED)), None)


def _hand_over(evidence: list[Row], memory: Row) -> None:
    for one in evidence:
        if not memory.evidence.filter(task_id=one.task_id, event_seq=one.event_seq).exists():
            one.memory = memory
            one.save()


def _called_first(fix: str | None) -> list[str]:
    found = re.match(r"call (.*) first, then ", fix or "")
    return found[1].split(", ") if found else []


def _origin(url: object) -> object:
    try:
        parts = urlsplit(str(url))
        return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return None


def narrow_memories(apps: Any, _editor: object) -> None:
    Narrowing(apps).run()


def narrow_skills(apps: Any, _editor: object) -> None:
    runs, tasks = apps.get_model("memory", "Run").objects, apps.get_model("tasks", "Task").objects
    for requester in tasks.order_by().values_list("requester", flat=True).distinct():
        runs.filter(task_id__in=tasks.filter(requester=requester).values("pk")).update(requester=requester)
    for skill in apps.get_model("memory", "Skill").objects.exclude(key=""):
        used: dict[int | None, set[str]] = defaultdict(set)
        for task_id, requester, content in skill.sources.values_list("task_id", "requester", "content").iterator():
            if task_id is None or requester:
                used[requester].update(step["tool"] for step in json.loads(content)["steps"])
        if skill.origin == "drafted" and len(set(skill.sources.values_list("requester"))) > 1:
            continue  # a model may have put the words of any of them into its draft
        shown_to = {requester for requester, tools in used.items() if tools.issuperset(skill.writes)}
        skill.is_shared = None in shown_to
        skill.save(update_fields=["is_shared"])
        skill.requesters.set(shown_to - {None})


class Migration(migrations.Migration):
    dependencies = [("tasks", "0008_secrets"), ("memory", "0004_audience"), ("tools", "0002_insights")]
    operations = [migrations.RunPython(narrow_memories), migrations.RunPython(narrow_skills)]
