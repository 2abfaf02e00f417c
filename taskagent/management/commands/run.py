import os
import re
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from approvals.concerns.concern import ConcernKind
from taskagent.accounts.locales import machine_zone
from taskagent.management import base
from taskagent.tasks.models.usage import cost_in_words

POLL_SECONDS = 0.3
WAIT_SECONDS = 25
TEAM_WAIT_SECONDS = 2  # what its members wait for is not in its journal
PATIENCE_SECONDS = 60  # a task outlives a restart of the server, so following it does too
NO_PRICE = (
    "{:,} tokens had no price, so no budget in dollars counts them. "
    "An admin can set one in the model's connection, under Settings, Connections."
)
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Command(BaseCommand):
    help = "Submits a goal to the server at TASKAGENT_URL with TASKAGENT_TOKEN, follows it, and prints its result."
    requires_system_checks: list[str] = []
    suppressed_base_arguments = base.Command.suppressed_base_arguments

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("goal")
        parser.add_argument("--constraint", action="append", default=[], help="a hard constraint; may be repeated")
        parser.add_argument("--type", default="", help="the task type")
        parser.add_argument("--agent", help="the agent's name")
        parser.add_argument("--team", help="the name of a team to carry it out")
        parser.add_argument("--zone", help="where today is meant; by default the requester's zone, or this machine's")
        parser.add_argument("--attach", action="append", default=[], type=Path, help="a file; may be repeated")
        parser.add_argument("--output", type=Path, help="a folder to save the task's files in")

    def handle(self, *, goal: str, attach: list[Path], output: Path | None, **options: Any) -> None:
        brief = {"constraints": options["constraint"], "task_type": options["type"]}
        brief |= {"agent": options["agent"], "team": options["team"]}
        self.attached: set[tuple[str, bytes]] = set()
        self.patience = 0  # until there is a task to follow, nothing is gained by waiting for the server
        with _client() as self.client:
            brief["zone"] = options["zone"] or self.call("GET", "me")["zone"] or machine_zone()
            tickets = [self.upload(path) for path in attach]
            task = self.call("POST", "tasks", json={"goal": goal, "attachments": tickets, **brief})
            self.note(f"Task {task['id']}: {task['url']}")
            self.patience = PATIENCE_SECONDS
            task = self.follow(task["id"])
            unsaved = [file["name"] for file in task["files"] if not self.deliver(task["id"], file["name"], output)]
        if task["usage"]["model_calls"]:
            self.note(usage_in_words(task["usage"]))
        if task["status"] != "succeeded":
            raise CommandError(_printable(task["result"]))
        self.stdout.write(_printable(task["result"]))
        if unsaved:
            raise CommandError(_printable(f"Not saved: {', '.join(unsaved)}. Download from {task['url']}"))

    def upload(self, path: Path) -> Any:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
        self.attached.add((path.name, sha256(content).digest()))
        return self.call("POST", "uploads", files={"file": (path.name, content)})["ticket"]

    def deliver(self, task_id: int, name: str, folder: Path | None) -> bool:
        try:
            self.note(self.save(task_id, name, folder) if folder else f"File: {name}")
        except (OSError, httpx2.HTTPError) as error:
            self.note(f"Cannot save {name}: {error}")
            return False
        return True

    def save(self, task_id: int, name: str, folder: Path) -> str:
        path = folder / name
        content = self.client.get(f"tasks/{task_id}/files/{quote(name)}").raise_for_status().content
        if (name, sha256(content).digest()) in self.attached:
            return f"Unchanged: {name}"
        if not path.resolve().is_relative_to(folder.resolve()):
            raise PermissionError(f"it would land outside {folder}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
        return f"Saved {path}"

    def follow(self, task_id: int) -> Any:
        seen, told = 0, set[int]()
        while True:
            task = self.call("GET", f"tasks/{task_id}")
            while events := self.call("GET", f"tasks/{task_id}/events", params={"after": seen})["items"]:
                for event in events:
                    if event["kind"] not in ("allowed", "started", "ended"):
                        self.note(event["summary"])
                    if event["kind"] in ("asked", "drifted") and (kinds := event["data"].get("concerns")):
                        self.tell_of_concerns(self.call("GET", f"actions/{event['data']['action']}"), kinds)
                seen = events[-1]["seq"]
            if task["ended_at"]:
                return task
            if task["children"]:
                self.tell_of_members(task, told)
            time.sleep(POLL_SECONDS)
            wait = TEAM_WAIT_SECONDS if task["team"] else WAIT_SECONDS
            self.call("GET", f"tasks/{task_id}/events", params={"after": seen, "limit": 1, "wait": wait})

    def tell_of_members(self, task: Any, told: set[int]) -> None:
        """Prints what a team's members wait for. That is in their own journals, and not in its team's."""
        for action in self.call("GET", "actions", params={"status": "pending", "limit": 500})["items"]:
            if action["task"] in task["children"] and action["id"] not in told:
                told.add(action["id"])
                self.note(f"Task {action['task']} waits for a decision on {action['tool']}: {task['url']}")
                self.tell_of_concerns(action)

    def tell_of_concerns(self, action: Any, kinds: Sequence[str] = ()) -> None:
        """Only an operator's token is given their sentences. Any other has the `kinds`, from the journal."""
        labels = dict(ConcernKind.choices)
        for words in [one["text"] for one in action.get("concerns", [])] or [labels.get(one, one) for one in kinds]:
            self.note(f"  Concern: {words}")

    def call(self, method: str, path: str, **request: Any) -> Any:
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return _answer(self.client.request(method, path, **request))
            except httpx2.TransportError as error:
                if time.monotonic() > deadline:
                    raise CommandError(f"No server answers at {self.client.base_url}: {error}") from None
                time.sleep(1)

    def note(self, line: str) -> None:
        self.stderr.write(_printable(line), style_func=str)


def usage_in_words(usage: dict[str, Any]) -> str:
    tokens = f"{usage['input_tokens'] + usage['output_tokens']:,}"
    kinds = [f"{count:,} {kind}" for kind in ("cached", "estimated") if (count := usage.get(f"{kind}_tokens"))]
    unpriced = usage.get("unpriced_tokens", 0)
    cost = cost_in_words(usage["cost"], is_whole=not unpriced)
    line = f"Model calls: {usage['model_calls']:,}. Tokens: {', '.join([tokens, *kinds])}. Cost: {cost}."
    return f"{line} {NO_PRICE.format(unpriced)}" if unpriced else line


def _client() -> httpx2.Client:
    token = os.environ.get("TASKAGENT_TOKEN", "").strip()
    if not token or not token.isascii():
        raise CommandError("Set TASKAGENT_TOKEN. `taskagent token NAME --role operator` makes a token.")
    url = os.environ.get("TASKAGENT_URL", settings.PUBLIC_URL).rstrip("/")
    try:
        return httpx2.Client(base_url=f"{url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60)
    except httpx2.InvalidURL as error:
        raise CommandError(f"TASKAGENT_URL is not an address: {error}.") from None


def _answer(response: httpx2.Response) -> Any:
    try:
        body = response.json()
    except ValueError:
        raise CommandError(f"{response.url} answered {response.status_code}, and not as taskagent would.") from None
    if response.is_error:
        raise CommandError(body.get("detail", body))
    return body


def _printable(text: str) -> str:
    """Replaces control characters, so that a model's text cannot drive the terminal."""
    return CONTROL_CHARACTERS.sub("\ufffd", text)
