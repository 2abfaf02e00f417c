"""One pass over a skill. It takes the steps done so far in place of making calls, and stops where they run out."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memory.skills.definition import Definition, Guard, Step
from memory.skills.errors import ExpressionError
from memory.skills.moves import Done
from memory.skills.scope import Scope

MAX_ELEMENTS = 200
MAX_VISITS = 20_000  # loops within called skills multiply, even when all their steps are skipped
NOT_ITS_STEPS = "The steps so far are not this skill's."

Route = tuple[Step, ...]  # the steps that call skills on the way to a step, and then that step
Outcome = dict[str, Any]


@dataclass
class Due(Exception):
    """The walk has reached a call that is not yet made."""

    route: Route
    arguments: dict[str, Any]


class Fault(Exception):
    """The skill met something that it did not expect."""


class Limit(Exception):
    """The skill knows that it does not apply."""


class Failure(Fault):
    """A call failed, which a step further out may tolerate."""

    def __init__(self, step: Step, error: str) -> None:
        super().__init__(f"The step “{step.id}” did not succeed: {error}")
        self.error = error


class Walk:
    def __init__(self, done: Sequence[Done], now: datetime, skills: Mapping[str, Definition]) -> None:
        self.left = deque(done)
        self._now = now
        self._skills = skills
        self._visits = 0

    def through(self, skill: Definition, given: Mapping[str, Any], route: Route = ()) -> Outcome:
        """The skill's result, and its steps and kept values."""
        if not skill.is_valid_on(self._now.date()):
            raise Limit(f"The skill {skill.name} is not valid on {self._now.date()}.")
        scope = Scope({"now": self._now, "today": self._now.date().isoformat(), **self._parameters(skill, given)})
        _guard(skill.guards, scope)
        for step in skill.steps:
            outcome = scope.values[step.id] = self._step(step, scope, (*route, step))
            _keep(step, outcome, scope)
        if unmet := _unmet(skill.check, scope):
            raise Fault(f"The final check failed: {unmet.why}")
        result = scope.render(skill.result)
        steps = {name: scope.values[name] for step in skill.steps for name in (step.id, *step.keep)}
        return {"result": result.strip() if isinstance(result, str) else result, "steps": steps}

    def _parameters(self, skill: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: given.get(name) for name in skill.inputs}
        for name, parameter in skill.parameters.items():
            try:
                values[name] = parameter.check(given.get(name, parameter.default), self._now.date())
            except ValueError as error:
                raise ExpressionError(f"{name} {error}.") from None
        return values

    def _step(self, step: Step, scope: Scope, route: Route) -> Outcome:
        self._visits += 1
        if self._visits > MAX_VISITS:
            raise Fault(f"A skill can go through at most {MAX_VISITS:,} steps, counting those of the skills it calls.")
        if step.when is not None and not _holds(step.when, scope):
            return {"args": {}, "result": None, "error": "", "ran": False}
        _guard(step.guards, scope)
        return self._call(step, scope, route) if step.for_each is None else self._loop(step, scope, route)

    def _loop(self, step: Step, scope: Scope, route: Route) -> Outcome:
        rounds = [Scope({step.item: item, "index": at}, scope) for at, item in enumerate(_elements(step, scope))]
        if not self.left:
            for one in rounds:  # An element that it cannot handle stops the loop before its first call.
                one.render(step.args)
        outcomes = [self._call(step, one, route) for one in rounds]
        fields = ("args", "result", "steps") if step.skill else ("args", "result")
        error = next((outcome["error"] for outcome in outcomes if outcome["error"]), "")
        return {field: [outcome[field] for outcome in outcomes] for field in fields} | {"error": error, "ran": True}

    def _call(self, step: Step, scope: Scope, route: Route) -> Outcome:
        return self._call_skill(step, scope, route) if step.skill else self._call_tool(step, scope, route)

    def _call_skill(self, step: Step, scope: Scope, route: Route) -> Outcome:
        args = scope.render(step.args)
        try:
            return {"args": args, "error": "", "ran": True, **self.through(self._skills[step.skill], args, route)}
        except Failure as failure:
            if not step.tolerates(failure.error):
                raise
            return {"args": args, "error": failure.error, "ran": True, "result": None, "steps": {}}

    def _call_tool(self, step: Step, scope: Scope, route: Route) -> Outcome:
        if not self.left:
            raise Due(route, scope.render(step.args))
        done = self.left.popleft()
        if done.tool != step.tool:
            raise Fault(NOT_ITS_STEPS)
        if done.rejected:
            raise Fault(f"The step “{step.id}” did not succeed: {done.error or 'The call was rejected.'}")
        if done.error and not step.tolerates(done.error):
            raise Failure(step, done.error)
        return {"args": dict(done.args), "result": done.result, "error": done.error, "ran": True}


def _elements(step: Step, scope: Scope) -> list[Any]:
    elements = scope.render(step.for_each)
    if not isinstance(elements, list):
        raise ExpressionError(f"the for_each of the step “{step.id}” is not a list.")
    if len(elements) > MAX_ELEMENTS:
        raise Limit(f"The step “{step.id}” has {len(elements):,} elements, and a loop takes at most {MAX_ELEMENTS}.")
    return elements


def _keep(step: Step, outcome: Outcome, scope: Scope) -> None:
    for name, template in step.keep.items():
        try:
            scope.values[name] = scope.render(template)
        except ExpressionError:
            if outcome["ran"] and not outcome["error"]:
                raise
            scope.values[name] = None


def _guard(guards: Sequence[Guard], scope: Scope) -> None:
    if unmet := _unmet(guards, scope):
        raise Limit(f"A guard does not hold: {unmet.why}")


def _unmet(guards: Sequence[Guard], scope: Scope) -> Guard | None:
    return next((guard for guard in guards if not _holds(guard.that, scope)), None)


def _holds(condition: Any, scope: Scope) -> bool:
    value = scope.render(condition)
    if not isinstance(value, bool):
        raise ExpressionError(f"the condition {str(condition)[:100]} is neither true nor false.")
    return value
