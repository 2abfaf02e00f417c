"""What the framework adapters share: taking a model's call through the gate, and reporting its outcome."""

import asyncio
import hashlib
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from taskagent.integrations.client import (
    Action,
    AlreadyRan,
    AsyncClient,
    Client,
    Details,
    GateError,
    Refused,
    Rejected,
    TooManyWaiting,
)

MAX_GOAL = 20_000
SUSPENDED = "The tool suspended its run before it had a result."
UNKNOWN = "This call was already started, and its outcome is unknown. Check whether it took effect before repeating it."
MAY_HAVE_LANDED = "The call may have taken effect, so check before you repeat it."

logger = logging.getLogger("taskagent")


@dataclass
class Run:
    """One answer to one prompt, which becomes one task."""

    session: str
    goal: str
    task: int | None = None


@lru_cache(maxsize=4096)
def run_named(name: str, goal: str) -> Run:
    """The Run of this name. It is cached, so that its task is opened once, and only if the run makes a call."""
    goal = goal.replace("\0", "").encode(errors="replace").decode().strip()
    return Run(digest(name), goal[:MAX_GOAL] or "An agent's run")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:40]


@dataclass(frozen=True)
class Call:
    run: Run
    origin: str  # the call's id, with what tells it from other calls of that id; the same after a resume
    tool: str
    args: dict[str, Any]
    description: str
    schema: Mapping[str, Any]
    annotations: Mapping[str, Any] = field(default_factory=dict)
    may_be_retry: bool = False  # if `origin` might be another after a resume

    @property
    def key(self) -> str:
        return digest(self.origin, self.tool, self.args)

    @property
    def details(self) -> Details:
        return {
            "session": self.run.session,
            "description": self.description,
            "schema": self.schema,
            "may_be_retry": self.may_be_retry,
            "annotations": {name: hint for name, hint in self.annotations.items() if hint is not None},
        }

    def notice(self, action: Action) -> str:
        """What to tell the model about an edit. Otherwise it would report the call that it asked for."""
        if action.args == self.args:
            return ""
        return f"{self.tool} was approved with changed arguments: {json.dumps(action.args, ensure_ascii=False)}"


@dataclass(frozen=True)
class Answer:
    """What the model gets when the tool must not run."""

    result: Any = None
    error: str = ""
    notice: str = ""

    @property
    def text(self) -> str:
        result = self.result if isinstance(self.result, str) else json.dumps(self.result, ensure_ascii=False)
        return with_notice(self.error or result, self.notice)


def with_notice(text: str, *notices: str) -> str:
    return "\n\n".join(filter(None, [text, *notices]))


class AdapterClient:
    """Carries calls through the gate. The methods that start with `a` are for asyncio."""

    def __init__(self, **settings: Any) -> None:
        self.client, self.async_client = Client(**settings), AsyncClient(**settings)

    def clear(self, call: Call) -> Action | Answer:
        run, attempt = call.run, call
        if run.task is None and not self.client.find(call.key):  # a replay must not reopen a finished task
            run.task = self.client.open_task(run.goal, run.session)
        while True:
            try:
                return _remember_task(
                    run, self.client.clear(attempt.tool, attempt.args, key=attempt.key, **attempt.details)
                )
            except GateError as stop:
                if not (resumed := _resumed(attempt, stop)):
                    return _answer(call, stop)
                attempt = resumed

    async def aclear(self, call: Call) -> Action | Answer:
        run, attempt, client = call.run, call, self.async_client
        if run.task is None and not await client.find(call.key):
            run.task = await client.open_task(run.goal, run.session)
        while True:
            try:
                return _remember_task(
                    run, await client.clear(attempt.tool, attempt.args, key=attempt.key, **attempt.details)
                )
            except GateError as stop:
                if not (resumed := _resumed(attempt, stop)):
                    return _answer(call, stop)
                attempt = resumed

    def report(self, action: Action, result: Any = None, error: str = "", status: str | None = None) -> str:
        """Records an outcome. If that is unknown, returns a warning for the model, which would assume no effect."""
        with _recording(f"The outcome of action {action.id}"):
            status = self.client.report(action, result, error, status).status
        return MAY_HAVE_LANDED if status == "unknown" else ""

    async def areport(self, action: Action, result: Any = None, error: str = "", status: str | None = None) -> str:
        with _recording(f"The outcome of action {action.id}"):
            status = (await asyncio.shield(self.async_client.report(action, result, error, status))).status
        return MAY_HAVE_LANDED if status == "unknown" else ""

    def report_exception(self, action: Action, error: BaseException, *, suspends: bool = False) -> None:
        with _recording(f"The outcome of action {action.id}"):
            if suspends:
                self.client.report(action, error=SUSPENDED)
            else:
                self.client.report_exception(action, error)

    async def areport_exception(self, action: Action, error: BaseException, *, suspends: bool = False) -> None:
        client = self.async_client
        with _recording(f"The outcome of action {action.id}"):
            await asyncio.shield(
                client.report(action, error=SUSPENDED) if suspends else client.report_exception(action, error)
            )

    def finish(self, run: Run, result: str, *, ok: bool | None = True) -> None:
        task, run.task = run.task, None
        if task:
            with _recording(f"The end of task {task}"):
                self.client.finish(task, result[:MAX_GOAL], ok=ok)

    async def afinish(self, run: Run, result: str, *, ok: bool | None = True) -> None:
        task, run.task = run.task, None
        if task:
            with _recording(f"The end of task {task}"):
                await self.async_client.finish(task, result[:MAX_GOAL], ok=ok)


def _remember_task(run: Run, action: Action) -> Action:
    run.task = action.task
    return action


def _resumed(call: Call, stop: GateError) -> Call | None:
    """The call to present if a suspended tool is run again, which is a second action. Otherwise None."""
    if isinstance(stop, AlreadyRan) and stop.action.error == SUSPENDED:
        return replace(call, origin=f"{call.origin} after {stop.action.id}", args=stop.action.args)
    return None


def _answer(call: Call, stop: GateError) -> Answer:
    """What to tell the model of a call that must not run. Raises what it cannot help, such as an absent server."""
    match stop:
        case Rejected():
            return Answer(error=str(stop))
        case AlreadyRan(action=action) if action.status == "succeeded":
            return Answer(action.result, notice=call.notice(action))
        case AlreadyRan(action=action):
            error = action.error if action.status == "failed" else UNKNOWN
            return Answer(error=error, notice=call.notice(action))
        case Refused(status=413 | 422) | TooManyWaiting():
            return Answer(error=f"{call.tool} did not run: {stop}")
    raise stop


@contextmanager
def _recording(what: str) -> Iterator[None]:
    """Logs a failure to record. The work is done by now, and raising would lose its result."""
    try:
        yield
    except GateError as failure:
        logger.warning("%s was not recorded: %s", what, failure)
