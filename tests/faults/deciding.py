"""A seeded operator, who decides through the API and keeps her own record of it."""

import re
from contextlib import suppress
from random import Random

import httpx2
import psycopg

from taskagent.tasks import questions

STARTED_AT = """
    SELECT started_at FROM tasks_step question JOIN tasks_step step ON step.id = question.about_id
    JOIN approvals_action action ON action.id = step.action_id WHERE question.action_id = %s
"""


class Operator:
    def __init__(self, cluster, seed):
        self.cluster, self.seed, self.random = cluster, seed, Random(seed)
        self.sent = {}  # by action, whether or not an answer came back
        self.acknowledged = set()

    def work_until(self, done):
        while not done.wait(0.2):
            web = self.random.choice(self.cluster.webs)
            with suppress(httpx2.TransportError, psycopg.OperationalError):
                if (response := web.request("/actions?status=pending&limit=500")).is_success:
                    for action in response.json()["items"]:
                        self._decide(web, action)

    def choice(self, payee):
        """Every fourth batch is approved whole, so that each fault has a call to hit."""
        if int(payee.partition("-")[0]) % 4 == 0:
            return "approve"
        return Random(f"{self.seed} {payee}").choices(["approve", "edit", "reject", "leave"], [9, 6, 4, 1])[0]

    def _decide(self, web, action):
        if decision := self._answer(action) if action["tool"] == "ask_person" else self._judge(action["args"]):
            self.sent[action["id"]] = decision
            body = {"revision": action["revision"], **decision}
            if web.request(f"/actions/{action['id']}/decision", body).is_success:
                self.acknowledged.add(action["id"])

    def _judge(self, args):
        return {
            "approve": {"decision": "approve", "args": args},
            "edit": {"decision": "approve", "args": args | {"amount": int(args["amount"]) + 0.5}},  # also a rerun
            "reject": {"decision": "reject", "comment": "Not this one."},
            "leave": None,
        }[self.choice(args["payee"])]

    def _answer(self, question):
        """A call that is not in the ledger may yet land, for as long as a worker that could have made it lives."""
        about = re.match(r'Did .*payee="([^"]+)"', question["args"]["question"])
        assert about, question
        [started_at] = self.cluster.postgres.column(STARTED_AT, question["id"])
        may_land = any(worker.born < started_at for worker in list(self.cluster.workers))
        if any(record["args"].get("payee") == about[1] for record in self.cluster.ledger.records):
            return {"decision": "approve", "answer": questions.HAPPENED}
        return None if may_land else {"decision": "approve", "answer": questions.RUN_AGAIN}
