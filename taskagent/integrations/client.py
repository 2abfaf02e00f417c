"""Puts a program's tool calls behind a taskagent server's gate. Copy this file anywhere: it needs only Python 3.11.

gate = Client().gate  # reads TASKAGENT_URL and TASKAGENT_TOKEN

@gate
def send_email(to: str, body: str) -> str: ...
"""

# The Claude Code hook imports this file before every tool call, so slow modules are imported where they are used.
# It may do so on Python 3.9.
from __future__ import annotations

import json
import os
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Mapping
from contextlib import suppress
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar, cast, overload
from urllib.parse import urlencode, urlsplit

if TYPE_CHECKING:
    from datetime import datetime
    from typing import Concatenate, ParamSpec, Unpack

    P = ParamSpec("P")

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
Json = dict[str, Any]

POLL_SECONDS = 25  # below the idle limit of common proxies
HELD_SECONDS = 5  # the longest pause between claims of a call that is held back
ANSWER_SECONDS = 30
MAX_OUTCOME = 500_000  # characters of JSON
MAX_REASON = 4000
REMEMBERED_MOVES = 1000
UNDO_SECONDS = 5  # between looks for approved undos
MAX_UNDOS_IN_A_ROW = 4


class Action(NamedTuple):
    """One call at the gate, as the server last described it."""

    id: int
    task: int
    status: str
    tool: str
    args: Json
    revision: int = 1
    rule: str = ""
    why: str = ""
    risk: str = ""
    comment: str = ""
    result: Any = None
    error: str = ""
    url: str = ""
    observed: bool = False
    would: str = ""
    cleared_by: str | None = None


class Undo(NamedTuple):
    """The call that reverses another: `Undo(close_ticket, {"number": "${{ result.number }}"})`."""

    tool: Callable[..., Any] | str  # a function, or its name at the gate
    args: Mapping[str, Any]  # constants, and templates over the first call's `args` and `result`
    leaves: str = ""  # what it does not reverse


class GateError(Exception):
    """The call was not cleared, so it must not run."""


class Unavailable(GateError):
    """The server gave no answer within the client's patience."""


class Refused(GateError):
    """The request is at fault, or the client's settings are (then `status` is 0). Repeating it will not help."""

    def __init__(self, detail: str, status: int = 0) -> None:
        super().__init__(detail)
        self.detail, self.status = detail, status


class TooManyWaiting(GateError):
    """The token has as many calls waiting for a person as it may. Nothing was stored, so it can be made again later."""

    def __init__(self, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.detail, self.retry_after = detail, retry_after


class _Stopped(GateError):
    def __init__(self, action: Action) -> None:
        super().__init__(action)
        self.action = action


class Rejected(_Stopped):
    """A person or a rule said no, or the action expired or was cancelled."""

    @property
    def reason(self) -> str:
        return self.action.comment or "No reason was given."

    def __str__(self) -> str:
        return f"{self.action.tool} did not run ({self.action.status}): {self.reason}"


class StillPending(_Stopped):
    """Time ran out. The action stays open, and the same key finds it again."""

    def __str__(self) -> str:
        awaited = "approval" if self.action.status == "pending" else "a hold, a pause or a closed time window to end"
        return f"{self.action.tool} has not run: it is waiting for {awaited}. {self.action.url}".strip()


class AlreadyRan(_Stopped):
    """The call was claimed before. `action` holds its result or error, if one was reported."""

    def __str__(self) -> str:
        return f"{self.action.tool} was already started ({self.action.status}), and will not run again."


class Details(TypedDict, total=False):
    """What may be said about a call, besides its tool, arguments and key."""

    task: int | None
    session: str | None
    description: str
    annotations: Mapping[str, Any] | None
    schema: Mapping[str, Any] | None
    reason: str
    skill: str | None
    cwd: str | None
    resumes: bool
    may_be_retry: bool
    undo: Undo | bool | None  # True if you will run the undo that an admin has declared
    undo_runner: str
    undo_tools: list[str] | None


class _Request(NamedTuple):
    path: str
    body: bytes | None
    timeout: float


class _Answer(NamedTuple):
    status: int  # 0 if there was no answer
    data: Json
    retry_after: float | None = None

    def accepted(self) -> Json:
        if self.status != 200:
            raise Refused(str(self.data.get("detail", f"HTTP {self.status}")), self.status)
        return self.data


# Each verb is written once, as a generator that yields a request to send or seconds to sleep. The two clients differ
# only in how they carry those out.
_Flow = Generator["_Request | float", Any, T]


class _Verbs:
    user_agent = "taskagent-client"

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 60) -> None:
        """`patience` is how many seconds a request is retried while the server is away."""
        self.url = _checked_url(url or os.environ.get("TASKAGENT_URL", ""))
        self.token = _checked_token(token or os.environ.get("TASKAGENT_TOKEN", ""))
        self.patience = patience
        self._moves: deque[Json] = deque(maxlen=REMEMBERED_MOVES)  # the calls that skills gave, newest first
        self._undos_of: dict[str, Undo] = {}  # by the names of gated functions

    def _present(
        self, tool: str, args: Mapping[str, Any], *, key: str, claim: bool = False, **details: Unpack[Details]
    ) -> _Flow[Action]:
        """Shows a call to the gate. With `claim`, an allowed call comes back running, or AlreadyRan is raised."""
        body: Json = {"input_schema" if name == "schema" else name: value for name, value in details.items() if value}
        body |= {"key": key, "tool": tool, "args": args, "reason": (details.get("reason") or "")[:MAX_REASON]}
        if skill := details.get("skill") or self._skill_behind(tool, args):
            body["skill"] = skill
        if isinstance(undo := details.get("undo"), Undo):
            body["undo"] = self._declaration(undo, MAX_UNDOS_IN_A_ROW)
        if claim:
            body |= {"claim": True, "claimant": _random_name()}
        answer = yield from self._fetch("/actions", body)
        action = _action(answer)
        if claim and action.status == "running" and not answer.get("claimed"):
            raise AlreadyRan(action)
        return action

    def _wait(self, action: Action, timeout: float | None = None) -> _Flow[Action]:
        """The action once it is decided, or still pending after `timeout` seconds."""
        deadline = _deadline(timeout)
        while action.status == "pending":
            hold = min(POLL_SECONDS, _left(deadline))
            answer = yield from self._exchange(f"/actions/{action.id}?wait={hold:.2f}", hold=hold)
            action = _action(answer.accepted())
            if not _left(deadline):
                break
            if action.status == "pending" and answer.retry_after:
                yield min(answer.retry_after, _left(deadline))
        return action

    def _claim(self, action: Action, timeout: float | None = None) -> _Flow[Action]:
        """Takes the one right to run an approved action, waiting out a hold or a pause for up to `timeout` seconds."""
        body, deadline, pause = {"claimant": _random_name()}, _deadline(timeout), 0.0
        while (answer := (yield from self._exchange(f"/actions/{action.id}/claim", body))).status == 409:
            if answer.retry_after is not None and _left(deadline):
                pause = min(max(answer.retry_after, pause * 1.2), HELD_SECONDS)
                yield min(pause, _left(deadline))
                continue
            refused, action = action, _action((yield from self._fetch(f"/actions/{action.id}")))
            if action.status == "approved" and (action.status, action.revision) != (refused.status, refused.revision):
                continue  # it was asked about again, and a person was quick
            if action.status != "approved" or not _left(deadline):
                raise _stopped(action)
            break
        return _action(answer.accepted())

    def _clear(
        self, tool: str, args: Mapping[str, Any], *, key: str, timeout: float | None = None, **details: Unpack[Details]
    ) -> _Flow[Action]:
        """Presents, waits and claims. Run the call with the `args` of the answer, then report."""
        deadline = _deadline(timeout)
        action = yield from self._present(tool, args, key=key, claim=True, **details)
        if action.status == "running":
            return action
        while True:
            action = yield from self._wait(action, _left(deadline))
            if action.status != "approved":
                raise _stopped(action)
            try:
                return (yield from self._claim(action, _left(deadline)))
            except StillPending as held:
                if not _left(deadline):
                    raise
                action = held.action  # its approval was taken back, or a changed rule asks for it again

    def _report(self, action: Action, result: Any = None, error: str = "", status: str | None = None) -> _Flow[Action]:
        """Records what came of a claimed action. What JSON cannot hold is recorded as text.

        An error's `status` is failed, unknown or cancelled. Without one, the server goes by the error's words.
        """
        path = f"/actions/{action.id}/outcome"
        body = {"ok": not (error or status), "error": error[:MAX_OUTCOME], "status": status}
        answer = yield from self._exchange(path, body | {"result": _recordable(result)})
        if answer.status in (413, 422):
            answer = yield from self._exchange(path, body | {"result": ascii(result)[: MAX_OUTCOME // 10]})
        return _action(answer.accepted())

    def _report_exception(self, action: Action, error: BaseException) -> _Flow[Action]:
        """Records that a claimed action raised. After Ctrl+C or a cancellation, it does not wait for the server."""
        client = self if isinstance(error, Exception) else _Verbs(self.url, self.token, patience=0)
        return (yield from client._report(action, error=described(error), status=status_after(error)))

    def _find(self, key: str) -> _Flow[Action | None]:
        """The action that this account presented under `key`."""
        found = (yield from self._fetch(f"/actions?{_query(key=key)}"))["items"]
        return _action(found[0]) if found else None

    def _undos(self, *runners: str) -> _Flow[list[Action]]:
        """The approved undos of this account's calls that had one of these as `undo_runner`. Claim and report each."""
        query = urlencode({"runner": runners}, doseq=True, errors="replace")
        return [_action(one) for one in (yield from self._fetch(f"/undos?{query}"))["items"]]

    def _next_undo(self, functions: Mapping[str, _Function], runner: str, deadline: float) -> _Flow[Action | None]:
        """Claims an undo that one of the functions can run. None if there is none by the deadline."""
        while True:
            try:
                for action in (yield from self._undos(runner)):
                    with suppress(_Stopped):  # it is held, or another process was first
                        if action.tool in functions:
                            return (yield from self._claim(action, 0))
            except Unavailable:
                if not _left(deadline):
                    raise
            if not _left(deadline):
                return None
            yield min(UNDO_SECONDS, _left(deadline))

    def _declaration(self, undo: Undo, depth: int) -> Json:
        """With the undo of that undo, and so on, as far as gated functions have declared them."""
        function = None if isinstance(undo.tool, str) else _Function.of(undo.tool)
        name = function.name if function else str(undo.tool)
        body: Json = {"tool": name, "args": undo.args, "leaves": undo.leaves}
        if function:
            body |= {"description": function.details["description"], "input_schema": function.details.get("schema")}
        if depth > 1 and name in self._undos_of:
            body["undo"] = self._declaration(self._undos_of[name], depth - 1)
        return body

    def _open_task(
        self,
        goal: str,
        key: str | None = None,
        *,
        task_type: str = "",
        constraints: list[str] | None = None,
        now: datetime | None = None,
    ) -> _Flow[int]:
        """The id of a task that groups calls. While it is open, the same `key` gives the same task.

        `now` says what "today" means in the goal, if that is not the day of this request.
        """
        body = {"goal": goal, "key": key or _random_name(), "task_type": task_type, "constraints": constraints or []}
        when = {"now": now.isoformat()} if now else {}
        return int((yield from self._fetch("/tasks", body | {"outside": True} | when))["id"])

    def _finish(self, task: int, result: str = "", *, ok: bool | None = True) -> _Flow[None]:
        """Ends a task, so that a person can review it. `ok` is None if you do not know how it went."""
        answer = yield from self._exchange(f"/tasks/{task}/finish", {"ok": ok, "result": result})
        if answer.status == 409:  # perhaps by this very request, if its first answer was lost
            ended = yield from self._fetch(f"/tasks/{task}")
            if ok is None or (ended["status"], ended["result"]) == ("succeeded" if ok else "failed", result):
                return
        answer.accepted()

    def _note(self, task: int, text: str) -> _Flow[None]:
        """Adds a note to a task's timeline."""
        yield from self._fetch(f"/tasks/{task}/notes", {"text": text})

    def _recall(self, query: str, *, task: int | None = None, task_type: str = "", limit: int = 8) -> _Flow[list[Json]]:
        """The memories that bear on `query`, best first. Each has a `kind` and a `text`."""
        found = yield from self._fetch(f"/recall?{_query(q=query, task=task, task_type=task_type, limit=limit)}")
        return list(found["items"])

    def _next_move(
        self, goal: str, steps: list[Json] | None = None, *, constraints: list[str] | None = None
    ) -> _Flow[Json]:
        """What a skill would do after `steps`. Its `status` is call, done or abstain."""
        body = {"goal": goal, "steps": steps or [], "constraints": constraints or []}
        move = yield from self._fetch("/skills/next", body)
        if move.get("status") == "call":
            self._moves.appendleft(json.loads(_dumps(move)))  # a copy, since the caller may change its own
        return move

    def _skill_behind(self, tool: str, args: Mapping[str, Any]) -> str:
        """The skill that gave this call through `next_move`, so that the gate knows it for the skill's."""
        moves = [move for move in self._moves.copy() if move["tool"] == tool]
        given = json.loads(_encoded(dict(args)) or "") if moves else {}
        same = (move for move in moves if all(given.get(name) == value for name, value in move["args"].items()))
        return next((move["skill"] for move in same), "")

    def _me(self) -> _Flow[Json]:
        """The token's `account`, `role` and `observe_only`."""
        return (yield from self._fetch("/me"))

    @overload
    def gate(self, function: F, /) -> F: ...

    @overload
    def gate(
        self,
        /,
        *,
        name: str = "",
        key: Callable[..., str] | None = None,
        timeout: float | None = None,
        **details: Unpack[Details],
    ) -> Callable[[F], F]: ...

    def gate(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        name: str = "",
        key: Callable[..., str] | None = None,
        timeout: float | None = None,
        **details: Unpack[Details],
    ) -> Any:
        """Makes a function, sync or async, wait for the gate. `key` names a call from its arguments."""
        if function is None:
            return partial(self.gate, name=name, key=key, timeout=timeout, **details)
        gated = _Gated(self, _Function(function, name, details), key, timeout)
        if isinstance(undo := details.get("undo"), Undo):
            self._undos_of[gated.function.name] = undo
        return gated.wrapper()

    def _fetch(self, path: str, body: Json | None = None) -> _Flow[Json]:
        return (yield from self._exchange(path, body)).accepted()

    def _exchange(self, path: str, body: Json | None = None, hold: float = 0) -> _Flow[_Answer]:
        """Repeats a request until the server answers it. Keys and claimants make that safe."""
        request = _Request(path, _encoded(body), hold + min(max(self.patience, 5), ANSWER_SECONDS))
        deadline, pause = None, 0.05
        while True:
            sent = time.monotonic()
            answer: _Answer = yield request
            if 0 < answer.status < 500 and answer.status not in (408, 429):
                return answer
            if answer.data.get("code") == "too_many_waiting":  # unlike the rate limit, only people can end it
                raise TooManyWaiting(str(answer.data.get("detail")), answer.retry_after)
            deadline = deadline or min(time.monotonic(), sent + hold) + self.patience
            if not _left(deadline):
                cause = answer.data.get("detail", f"HTTP {answer.status}")
                raise Unavailable(f"taskagent at {self.url} is unavailable: {cause}")
            pause = min(pause * 2, 2)
            yield min(answer.retry_after or pause, _left(deadline))

    def _send(self, request: _Request) -> _Answer:
        """Sends one request. http.client follows no redirect, so the token goes to no other address."""
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        url = urlsplit(self.url)
        connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc, timeout=request.timeout)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        headers["User-Agent"] = self.user_agent
        try:
            method = "GET" if request.body is None else "POST"
            connection.request(method, f"{url.path}/api/v1{request.path}", request.body, headers)
            response = connection.getresponse()
            return _read(response.status, response.getheader, response.read())
        except ValueError as error:  # such as a certificate that does not verify
            raise Refused(f"Cannot use {self.url}: {error}") from error
        except (OSError, HTTPException) as error:
            return _Answer(0, {"detail": str(error) or type(error).__name__})
        finally:
            connection.close()

    def _run(self, flow: _Flow[T]) -> T:
        answer = None
        while True:
            try:
                need = flow.send(answer)
            except StopIteration as end:
                return cast(T, end.value)
            if isinstance(need, _Request):
                answer = self._send(need)
            else:
                time.sleep(need)

    async def _run_async(self, flow: _Flow[T]) -> T:
        import asyncio

        answer = None
        while True:
            try:
                need = flow.send(answer)
            except StopIteration as end:
                return cast(T, end.value)
            if isinstance(need, _Request):
                answer = await _in_thread(partial(self._send, need))
            else:
                await asyncio.sleep(need)


def _blocking(verb: Callable[Concatenate[_Verbs, P], _Flow[T]]) -> Callable[Concatenate[_Verbs, P], T]:
    def method(self: _Verbs, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(verb(self, *args, **kwargs))

    return wraps(verb)(method)


def _awaitable(
    verb: Callable[Concatenate[_Verbs, P], _Flow[T]],
) -> Callable[Concatenate[_Verbs, P], Coroutine[Any, Any, T]]:
    async def method(self: _Verbs, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run_async(verb(self, *args, **kwargs))

    return wraps(verb)(method)


class Client(_Verbs):
    """The blocking client. It holds no connection, so threads may share it."""

    present = _blocking(_Verbs._present)
    wait = _blocking(_Verbs._wait)
    claim = _blocking(_Verbs._claim)
    clear = _blocking(_Verbs._clear)
    report = _blocking(_Verbs._report)
    report_exception = _blocking(_Verbs._report_exception)
    find = _blocking(_Verbs._find)
    open_task = _blocking(_Verbs._open_task)
    finish = _blocking(_Verbs._finish)
    note = _blocking(_Verbs._note)
    recall = _blocking(_Verbs._recall)
    next_move = _blocking(_Verbs._next_move)
    me = _blocking(_Verbs._me)
    undos = _blocking(_Verbs._undos)

    def run_undos(self, *functions: Callable[..., Any], runner: str = "", seconds: float | None = 0) -> list[Action]:
        """Runs each approved undo that calls one of these functions, and goes on looking for `seconds`, or for ever.

        It returns the actions as they were reported. A function's exception is reported, and not raised.
        """
        known, deadline, done = _by_name(functions), _deadline(seconds), []
        if any(function.is_async for function in known.values()):
            raise TypeError("Use AsyncClient to run an async function.")
        while action := self._run(self._next_undo(known, runner, deadline)):
            try:
                report = self._report(action, known[action.tool].call(action.args))
            except Exception as error:
                report = self._report_exception(action, error)
            except BaseException as error:
                self._run(_quietly(action, self._report_exception(action, error)))
                raise
            done.append(self._run(_quietly(action, report)))
        return done


class AsyncClient(_Verbs):
    """The same methods, for asyncio."""

    present = _awaitable(_Verbs._present)
    wait = _awaitable(_Verbs._wait)
    claim = _awaitable(_Verbs._claim)
    clear = _awaitable(_Verbs._clear)
    report = _awaitable(_Verbs._report)
    report_exception = _awaitable(_Verbs._report_exception)
    find = _awaitable(_Verbs._find)
    open_task = _awaitable(_Verbs._open_task)
    finish = _awaitable(_Verbs._finish)
    note = _awaitable(_Verbs._note)
    recall = _awaitable(_Verbs._recall)
    next_move = _awaitable(_Verbs._next_move)
    me = _awaitable(_Verbs._me)
    undos = _awaitable(_Verbs._undos)

    async def run_undos(
        self, *functions: Callable[..., Any], runner: str = "", seconds: float | None = 0
    ) -> list[Action]:
        """As `Client.run_undos`. A function that is not async runs in a thread."""
        from asyncio import CancelledError, shield

        known, deadline, done = _by_name(functions), _deadline(seconds), []
        while action := await self._run_async(self._next_undo(known, runner, deadline)):
            call = partial(known[action.tool].call, action.args)
            try:
                report = self._report(action, await (call() if known[action.tool].is_async else _in_thread(call)))
            except Exception as error:
                report = self._report_exception(action, error)
            except CancelledError as error:
                await shield(self._run_async(_quietly(action, self._report_exception(action, error))))
                raise
            done.append(await shield(self._run_async(_quietly(action, report))))
        return done


class _Function:
    """A function as the gate knows it."""

    def __init__(self, plain: Callable[..., Any], name: str, details: Details) -> None:
        import inspect

        if inspect.isgeneratorfunction(plain) or inspect.isasyncgenfunction(plain):
            raise TypeError("A generator cannot be gated, since it does its work after it returns.")
        self.plain, self.name = plain, name or plain.__name__
        self.signature = inspect.signature(plain)
        self.details: Details = {"description": inspect.getdoc(plain) or "", **details}
        self.is_async = inspect.iscoroutinefunction(plain)

    @staticmethod
    def of(function: Callable[..., Any]) -> _Function:
        """Without its gate, if it has one, since an undo has passed the gate already."""
        from types import MethodType

        if not (gated := getattr(function, "_behind_gate", None)):
            return _Function(function, "", {})
        plain = MethodType(gated.plain, function.__self__) if isinstance(function, MethodType) else gated.plain
        return _Function(plain, gated.name, gated.details)

    def call(self, args: Json) -> Any:
        """A name that is no parameter's is passed as a keyword, so Python refuses it unless there are **kwargs."""
        bound, others = self.signature.bind_partial(), dict(args)
        bound.arguments.update({name: others.pop(name) for name in args if name in self.signature.parameters})
        bound.apply_defaults()
        return self.plain(*bound.args, **bound.kwargs, **others)


class _Gated:
    """A function behind the gate."""

    def __init__(
        self, client: _Verbs, function: _Function, key: Callable[..., str] | None, timeout: float | None
    ) -> None:
        self.client, self.function, self.key, self.timeout = client, function, key, timeout

    def wrapper(self) -> Callable[..., Any]:
        client = self.client
        run, run_async = client._run, client._run_async

        def blocking(*args: Any, **kwargs: Any) -> Any:
            action, call = run(self.cleared(args, kwargs))
            try:
                result = call()
            except BaseException as error:
                run(_quietly(action, client._report_exception(action, error)))
                raise
            run(_quietly(action, client._report(action, result)))
            return result

        async def awaitable(*args: Any, **kwargs: Any) -> Any:
            from asyncio import CancelledError, shield

            action, call = await run_async(self.cleared(args, kwargs))
            try:
                result = await call()
            except (Exception, CancelledError) as error:
                await shield(run_async(_quietly(action, client._report_exception(action, error))))
                raise
            await shield(run_async(_quietly(action, client._report(action, result))))
            return result

        wrapper = wraps(self.function.plain)(awaitable if self.function.is_async else blocking)
        vars(wrapper)["_behind_gate"] = self.function
        return wrapper

    def cleared(self, args: tuple[Any, ...], kwargs: Json) -> _Flow[tuple[Action, Callable[[], Any]]]:
        bound = self.function.signature.bind(*args, **kwargs)
        bound.apply_defaults()
        receiver = {name: value for name, value in list(bound.arguments.items())[:1] if name in ("self", "cls")}
        given = {name: value for name, value in bound.arguments.items() if name not in receiver}
        shown = json.loads(_encoded(given) or "")
        key = self.key(*args, **kwargs) if self.key else _random_name()
        name, details = self.function.name, self.function.details
        action = yield from self.client._clear(name, shown, key=key, timeout=self.timeout, **details)

        def call() -> Any:
            if unknown := action.args.keys() - given.keys():
                raise TypeError(f"The approved call has arguments that {name} lacks: {', '.join(sorted(unknown))}")
            return self.function.call(receiver | {one: _restored(action.args[one], given[one]) for one in action.args})

        return action, call


def _by_name(functions: tuple[Callable[..., Any], ...]) -> dict[str, _Function]:
    if not functions:
        raise TypeError("Give the functions that undos may call.")
    return {function.name: function for function in map(_Function.of, functions)}


def _quietly(action: Action, report: _Flow[Action]) -> _Flow[Action]:
    """Reports an outcome, and only logs a failure. Raising would invite the caller to run the function again."""
    try:
        return (yield from report)
    except GateError as failure:
        import logging

        logging.getLogger("taskagent").warning("The outcome of action %s was not recorded: %s", action.id, failure)
        return action


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def status_after(error: BaseException) -> str | None:
    """Returns "unknown" if the exception, or its cause, is an interruption, a time-out or a lost answer."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return "unknown" if any(map(_cuts_short, chain)) else None


def _cuts_short(error: BaseException) -> bool:
    """Whether an error leaves the outcome unknown. Libraries' time-outs share no base class, so names count too."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(status_after, error.exceptions))
    is_broken = isinstance(error, ConnectionError | EOFError) and not isinstance(error, ConnectionRefusedError)
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    status = getattr(getattr(error, "response", error), "status_code", None)
    return (
        is_broken
        or not isinstance(error, Exception)
        or any(word in names for word in ("Timeout", "Cancelled", "ProtocolError", "JSONDecodeError"))
        or (isinstance(status, int) and status >= 500)
    )


def _restored(approved: Any, original: Any) -> Any:
    """The caller's own object if it says what was approved, and otherwise the approved value in the same type."""
    if json.dumps(approved, sort_keys=True) == json.dumps(json.loads(_dumps(original)), sort_keys=True):
        return original
    kind = type(original)
    if isinstance(original, dict) and isinstance(approved, dict):
        keys = dict(zip(json.loads(_dumps(dict.fromkeys(original))), original, strict=False))  # JSON's are all text
        pairs = ((keys.get(name, name), value) for name, value in approved.items())
        return {key: _restored(value, original.get(key)) for key, value in pairs}
    if kind in (list, tuple, set, frozenset) and isinstance(approved, list):
        samples = list(original) or [None]
        return kind(_restored(value, samples[min(index, len(samples) - 1)]) for index, value in enumerate(approved))
    if approved is None or original is None or kind in (str, int, float, bool, list, tuple, set, frozenset, dict):
        return approved
    if hasattr(kind, "__dataclass_fields__"):
        return kind(**_restored(approved, _plain(original)))
    return (getattr(kind, "model_validate", None) or getattr(kind, "fromisoformat", kind))(approved)


def _plain(value: Any) -> Any:
    """A JSON form of the common types that have one. A person must see all that they approve, so there is no repr."""
    from decimal import Decimal
    from enum import Enum
    from uuid import UUID

    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (os.PathLike, Decimal, UUID)):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _dumps(value: Any) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def _encoded(body: Json | None) -> bytes | None:
    try:
        return None if body is None else _dumps(body).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"This cannot be sent to taskagent: {error}.") from error


def _recordable(result: Any) -> Any:
    try:
        text = _dumps(result)
    except (TypeError, ValueError, RecursionError):
        return repr(result)[:MAX_OUTCOME]
    if len(text) <= MAX_OUTCOME:
        return result
    text = result if isinstance(result, str) else text
    return text if len(text) <= MAX_OUTCOME else f"{text[:MAX_OUTCOME]}… (cut from {len(text):,} characters)"


def _read(status: int, header: Callable[[str], str | None], body: bytes) -> _Answer:
    if 300 <= status < 400:
        detail = f"The server redirects to {header('Location')}, and a token never follows. Correct TASKAGENT_URL."
        return _Answer(status, {"detail": detail})
    seconds = header("Retry-After") or ""
    retry_after = float(seconds) if seconds.isdecimal() else None
    with suppress(ValueError):
        if isinstance(data := json.loads(body), dict):
            return _Answer(status, data, retry_after)
    detail = f"The answer (HTTP {status}) is not taskagent's. Check TASKAGENT_URL."
    return _Answer(0 if status == 200 else status, {"detail": detail}, retry_after)


def _action(data: Json) -> Action:
    try:
        return Action(**{name: data[name] for name in Action._fields if name in data})
    except TypeError:
        raise Refused("The answer is not an action. Check TASKAGENT_URL.") from None


def _stopped(action: Action) -> GateError:
    if action.status in ("pending", "approved"):
        return StillPending(action)
    return Rejected(action) if action.status in ("rejected", "expired", "cancelled") else AlreadyRan(action)


async def _in_thread(work: Callable[[], T]) -> T:
    """Runs work on a daemon thread. Long polls would fill asyncio's small pool, and hold up the program's exit."""
    import asyncio
    from concurrent.futures import Future
    from threading import Thread

    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def _checked_url(url: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    with suppress(ValueError):
        parts = urlsplit(url)
        is_bare = not (parts.username or parts.query or parts.fragment) and url.isprintable() and " " not in url
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_bare:
            return url
    raise Refused("Set TASKAGENT_URL to the server's address, such as https://taskagent.example.com.")


def _checked_token(token: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Refused("Set TASKAGENT_TOKEN to a token from the “Connect an agent” page.")
    return token


def _query(**values: Any) -> str:
    return urlencode({name: value for name, value in values.items() if value is not None}, errors="replace")


def _random_name() -> str:
    return os.urandom(16).hex()


def _deadline(seconds: float | None) -> float:
    return float("inf") if seconds is None else time.monotonic() + seconds


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)
