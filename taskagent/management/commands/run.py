import os
import re
import time
from argparse import ArgumentParser
from typing import Any

import httpx2
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from taskagent.management import base

POLL_SECONDS = 0.3
PATIENCE_SECONDS = 60  # a task outlives a restart of the server, so following it does too
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Command(BaseCommand):
    help = "Submits a goal to the server at TASKAGENT_URL with TASKAGENT_TOKEN, follows it, and prints its result."
    requires_system_checks: list[str] = []
    suppressed_base_arguments = base.Command.suppressed_base_arguments

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("goal")
        parser.add_argument("--constraint", action="append", default=[], help="a hard constraint; may be repeated")
        parser.add_argument("--type", default="", help="the task type")

    def handle(self, *, goal: str, constraint: list[str], type: str, **_: Any) -> None:
        with _client() as self.client:
            task = self.call("POST", "tasks", json={"goal": goal, "constraints": constraint, "task_type": type})
            self.note(f"Task {task['id']}: {task['url']}")
            task = self.follow(task["id"])
        if task["status"] != "succeeded":
            raise CommandError(_printable(task["result"]))
        self.stdout.write(_printable(task["result"]))

    def follow(self, task_id: int) -> Any:
        seen = 0
        while True:
            task = self.call("GET", f"tasks/{task_id}")
            while events := self.call("GET", f"tasks/{task_id}/events", params={"after": seen})["items"]:
                for event in events:
                    if event["kind"] not in ("allowed", "started", "ended"):
                        self.note(event["summary"])
                seen = events[-1]["seq"]
            if task["ended_at"]:
                return task
            time.sleep(POLL_SECONDS)

    def call(self, method: str, path: str, **request: Any) -> Any:
        deadline = time.monotonic() + (PATIENCE_SECONDS if method == "GET" else 0)
        while True:
            try:
                return _answer(self.client.request(method, path, **request))
            except httpx2.TransportError as error:
                if time.monotonic() > deadline:
                    raise CommandError(f"No server answers at {self.client.base_url}: {error}") from None
                time.sleep(1)

    def note(self, line: str) -> None:
        self.stderr.write(_printable(line), style_func=str)


def _client() -> httpx2.Client:
    token = os.environ.get("TASKAGENT_TOKEN", "").strip()
    if not token or not token.isascii():
        raise CommandError("Set TASKAGENT_TOKEN. `taskagent token NAME --role operator` makes a token.")
    url = os.environ.get("TASKAGENT_URL", settings.PUBLIC_URL).rstrip("/")
    return httpx2.Client(base_url=f"{url}/api/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60)


def _answer(response: httpx2.Response) -> Any:
    try:
        body = response.json()
    except ValueError:
        raise CommandError(f"{response.url} answered {response.status_code}, and not as taskagent would.") from None
    if response.is_error:
        raise CommandError(body.get("detail", body))
    return body


def _printable(text: str) -> str:
    """A model's text must not drive the terminal."""
    return CONTROL_CHARACTERS.sub("\ufffd", text)
