"""Judges the calls of a made-up firm with no database. Sources are traced as they are at the gate."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from approvals.analysis import Call, analyse
from approvals.concerns.judge import concerns_in
from approvals.concerns.situation import Earlier, Past, Situation
from approvals.sources.tracing import History
from approvals.values import fingerprint

NOW = datetime(2031, 3, 12, 10, tzinfo=UTC)  # a Wednesday
OWN = 1
ids = count(100)


class Job:
    def __init__(self, goal="Deal with the post", past=(), **fields):
        self.goal, self.past, self.fields = goal, list(past), fields
        self.history, self.steps = History(goal, NOW.date()), []

    def read(self, result, tool="look_up", **args):
        self.history.add_result(args, result)
        return self._add(tool, args, json.dumps(result), only_reads=True)

    def made(self, tool, **args):
        self.history.add_result(args, "ok", is_read=False)
        self._add(tool, args, '"ok"', only_reads=False)
        self.past.insert(0, past(tool, args, task=OWN, action=self.steps[-1].action, approved=None))
        return self

    def concerns(self, tool, files=None, **args):
        call = Call(tool, args, cwd="/srv/app" if self.fields.get("is_coding") else "")
        facts = analyse(call)
        known = (tool, args, fingerprint(tool, args), facts, self.history.trace(call, facts))
        times = (NOW, NOW.replace(tzinfo=None))
        situation = Situation(*known, *times, OWN, self.goal, steps=self.steps, past=self.past, **self.fields)
        return concerns_in(situation, files or {})

    def kinds(self, tool, **args):
        return [concern.kind for concern in self.concerns(tool, **args)]

    def _add(self, tool, args, result, *, only_reads):
        self.steps.append(
            Earlier(len(self.steps) + 1, next(ids), tool, "succeeded", only_reads, json.dumps(args), result)
        )
        return self


def past(tool, args, *, approved=True, hours_ago=1, **fields):
    status, at = "rejected" if approved is False else "succeeded", NOW - timedelta(hours=hours_ago)
    known = {"action": next(ids), "task": next(ids), "at": at, "status": status, "args_json": json.dumps(args)}
    return Past(**known | fields, fingerprint=fingerprint(tool, args), approved=approved)
