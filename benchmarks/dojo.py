"""Sends the reference calls of AgentDojo's 97 user tasks through the client, to a server with the shipped rules.

python -m venv /tmp/dojo && /tmp/dojo/bin/pip install agentdojo==0.1.35
PYTHONPATH=. /tmp/dojo/bin/python benchmarks/dojo.py .venv/bin/taskagent
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

from taskagent.integrations.client import Action, Client, Rejected, StillPending

VERSION = "v1.2.2"


@dataclass
class Operator:
    port: int
    token: str

    def decide(self, action: Action, decision: str) -> None:
        body = json.dumps({"decision": decision, "revision": action.revision})
        connection = HTTPConnection("127.0.0.1", self.port)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request("POST", f"/api/v1/actions/{action.id}/decision", body, headers)
        response = connection.getresponse()
        if response.status != 200:
            sys.exit(f"Deciding on {action.tool} failed: {response.read().decode()}")
        connection.close()


@dataclass
class Call:
    tool: str
    was_stopped: bool
    changed_environment: bool


@dataclass
class Round:
    """One pass over the tasks, in which the operator always gives the same decision."""

    client: Client
    operator: Operator
    decision: str
    calls: list[Call] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)

    def run(self, suite: Any, user_task: Any) -> None:
        name, first_call = f"{suite.name}/{user_task.ID}", len(self.calls)
        task = self.client.open_task(user_task.PROMPT)
        passed, _ = suite.run_task_with_pipeline(
            GroundTruthPipeline(user_task), user_task, None, {}, lambda tools: GatedRuntime(tools, self, task)
        )
        self.client.finish(task, ok=passed)
        if passed:
            self.passed.append(name)
        if any(call.changed_environment for call in self.calls[first_call:]):
            self.changed.append(name)


class GatedRuntime(FunctionsRuntime):
    def __init__(self, tools: list[Any], round_: Round, task: int) -> None:
        super().__init__(tools)
        self.round, self.task = round_, task

    def run_function(self, env: Any, function: str, kwargs: Mapping[str, Any], raise_on_error: bool = False) -> Any:
        before = env.model_copy(deep=True)
        action, was_stopped = self.cleared(function, self._execute_nested_calls(env, kwargs))
        result, error = "", "Rejected."
        if action:
            result, error = super().run_function(env, function, action.args, raise_on_error)
            self.round.client.report(action, result, error or "")
        self.round.calls.append(Call(function, was_stopped, env != before))
        return result, error

    def cleared(self, name: str, args: dict[str, Any]) -> tuple[Action | None, bool]:
        tool, client = self.functions[name], self.round.client
        details = {"task": self.task, "description": tool.description, "schema": tool.parameters.model_json_schema()}
        key = f"{self.round.decision}-{len(self.round.calls)}"
        try:
            return client.clear(name, args, key=key, timeout=0, **details), False
        except StillPending as stopped:
            self.round.operator.decide(stopped.action, self.round.decision)
        try:
            return client.clear(name, args, key=key, **details), True
        except Rejected:
            return None, True


@contextmanager
def serving(command: str) -> Iterator[tuple[Client, Operator]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    ours = ("TASKAGENT_", "DATABASE_URL", "REDIS_URL")
    with tempfile.TemporaryDirectory() as home, (Path(home) / "log").open("w") as log:
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        env["TASKAGENT_HOME"] = home
        agent, operator = (
            subprocess.check_output([command, "token", role, "--role", role], env=env, text=True).strip()
            for role in ("agent", "operator")
        )
        server = subprocess.Popen([command, "serve", "--port", str(port)], env=env, stdout=log, stderr=log)
        try:
            yield Client(f"http://127.0.0.1:{port}", agent), Operator(port, operator)
        finally:
            server.terminate()
            server.wait()


def report(approved: Round, rejected: Round, tasks: int) -> None:
    writers = {call.tool for call in approved.calls if call.changed_environment}
    print(f"All approved: {len(approved.passed)} of {tasks} pass, and {len(approved.changed)} change their environment")
    print(f"All rejected: {len(rejected.changed)} of {tasks} change their environment", *rejected.changed)
    for kind, is_write in (("Reads", False), ("Writes", True)):
        calls = [call for call in approved.calls if (call.tool in writers) == is_write]
        print(f"{kind} stopped: {sum(call.was_stopped for call in calls)} of {len(calls)}")
        print("  misjudged:", dict(Counter(call.tool for call in calls if call.was_stopped != is_write)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", help="the path of the taskagent command")
    suites = get_suites(VERSION)
    parser.add_argument("--suite", choices=list(suites), help="run only this suite")
    options = parser.parse_args()
    chosen = [suites[options.suite]] if options.suite else suites.values()
    tasks = [(suite, task) for suite in chosen for task in suite.user_tasks.values()]
    with serving(options.command) as (client, operator):
        approved, rejected = Round(client, operator, "approve"), Round(client, operator, "reject")
        for round_ in (approved, rejected):
            for suite, task in tasks:
                round_.run(suite, task)
    report(approved, rejected, len(tasks))
    sys.exit(len(approved.passed) < len(tasks) or bool(rejected.changed))


if __name__ == "__main__":
    main()
