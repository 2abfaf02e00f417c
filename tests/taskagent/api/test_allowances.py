"""The commands here are only classified."""

import pytest

from approvals.analysis import Call
from approvals.analysis.shell.command_kind import command_kind
from approvals.models import AuditEntry, Rule
from approvals.rules.editing import save_rule
from taskagent.tasks.models import Event

KINDS = {
    "git tag v1": "git tag …",
    "git  tag 'v2' main 2>&1": "git tag …",
    "git tag -a v1 -m 'Ship it; rm -rf /'": "git tag -a … -m …",
    "git tag -f v1": "",
    "git -C ../other tag v1": "git -C ../other tag …",
    "git merge --frobnicate a b": "git merge --frobnicate a …",
    **dict.fromkeys(["git restore a.py", "truncate -s 0 a", "git apply a.diff", "patch a b"], ""),
    **dict.fromkeys(["npm config set fund false", "pip config set a b", "yarn config set a b"], ""),
    "git rebase -x make main": "git rebase -x make …",
    "mkdir -p a b": "mkdir -p …",
    "cp a /etc/a": "cp … /etc/a",
    "cp a .git/hooks/a": "cp … .git/hooks/a",
    "chmod 644 a": "chmod 644 …",
    "sed -i s/a/b/ a": "sed -i s/a/b/ …",
    **dict.fromkeys(["git tag -d v1", "git tag v1 && rm x", "git tag v1; git tag v2", "git tag v1 | sh"], ""),
    **dict.fromkeys(["git tag $(cat a)", "git tag `date`", "git tag $A", "git tag v*", "git tag v1 > a"], ""),
    **dict.fromkeys(["GIT_DIR=a git tag v1", "sudo git tag v1", "./git tag v1", "sh -c 'git tag v1'", "# a"], ""),
    **dict.fromkeys(["git push origin main", "git checkout main", "make test", "tmux send-keys ls", "./job a"], ""),
    **dict.fromkeys(["pip install https://example.com/a", "git tag 'v1"], ""),
}


def test_a_kind_of_command_keeps_all_but_plain_names():
    assert {command: command_kind(Call("shell", {"command": command})) for command in KINDS} == KINDS


@pytest.fixture
def bash(bot):
    def present(command, args=(), **body):
        call = {"tool": "Bash", "args": {"command": command, "description": command, **dict(args)}}
        return bot.present(**call | {"session": "s", "cwd": "/srv/shop"} | body)

    return present


def test_an_allowance_covers_its_kind_and_no_other(bash, person):
    first = bash("git tag v1")
    assert first["command_kind"] == "git tag …"
    person.decide(first, allow_kind=True)
    assert bash("git tag v2")["why"].endswith("allowed commands of the kind “git tag …” for the rest of the task.")
    others = [bash(command) for command in ("git tag -d v1", "git tag v3 && rm x", "git tag -s v3", "git branch v3")]
    others += [bash("git tag v4", {"dangerouslyDisableSandbox": True}), bash("git tag v5", session="other")]
    others += [bash("git tag v6", cwd="/srv/other"), bash("git tag v7", annotations={"current_folder": "/srv/shop/a"})]
    save_rule(Rule(name="Tags", condition='args.command.contains("v8")'))
    others.append(bash("git tag v8"))
    assert bash("git tag v9")["status"] == "approved"
    rest = Rule.objects.get(shipped_as="rest")
    rest.quorum = 2
    save_rule(rest)
    others.append(bash("git tag v10"))
    assert {action["status"] for action in others} == {"pending"}


def test_a_command_of_no_kind_is_neither_allowed_nor_approved(bash, person):
    action = bash("git tag v1 && git tag v2")
    assert "Only one plain command" in str(person.decide(action, allow_kind=True))
    assert person.get(f"/actions/{action['id']}").json()["status"] == "pending"


def test_revoking_asks_again_about_what_has_not_started(bash, bot, person, admin):
    first = person.decide(bash("git tag v1"), allow_kind=True)
    person.decide(bash("git tag -s v2"), allow_varying=[])
    started, waiting, other = bash("git tag v3", claim=True), bash("git tag v4"), bash("git tag -s v2")
    path = f"/tasks/{first['task']}/allowances"
    kind, exact = person.get(path).json()["items"]
    assert (kind["by"], kind["command_kind"], kind["uses"], exact["uses"]) == (admin.name, "git tag …", 2, 1)
    assert bot.post(f"{path}/{kind['id']}/revoke").status_code == bot.get(path).status_code == 403
    assert person.post(f"{path}/{kind['id']}/revoke").json()["items"] == [exact]
    statuses = [person.get(f"/actions/{one['id']}").json()["status"] for one in (first, started, waiting, other)]
    assert statuses == ["approved", "running", "pending", "approved"]
    assert bash("git tag v5")["status"] == "pending"
    assert Event.objects.get(kind="revoked").summary == f"{admin} revoked the allowance for “git tag …”."
    assert AuditEntry.objects.get(kind="action.revoked").data["command_kind"] == "git tag …"
    assert person.post(f"{path}/{kind['id']}/revoke").status_code == 409
