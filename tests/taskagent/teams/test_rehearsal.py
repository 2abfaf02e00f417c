import pytest

from approvals.models import Action, Rule
from approvals.rules.editing import install_shipped_rules
from memory.library.store import save_skill
from taskagent.tasks.models import Agent
from taskagent.teams.models import TeamVersion
from taskagent.teams.rehearsal import rehearse
from taskagent.tools.models import Connection

SKILL = """\
name: tell
description: Tells someone.
inputs: [reader]
steps:
  - {id: read, tool: read_file, why: Read it., args: {path: workspace/a.txt}}
  - {id: save, tool: write_file, why: Save it., args: {path: "a-${{ today }}.txt", content: a}}
  - {id: send, tool: send_email, why: Send it., args: {to: ["${{ reader }}"], subject: a, body: a}}
result: Told.
"""
TEAM = """\
name: news
description: Tells.
shape: pipeline
members:
  teller:
    role: Tells.
    skill: tell
    tools: [read_file, write_file, send_email]
    inputs: {reader: a@example.com}
"""


@pytest.fixture(autouse=True)
def _installed(db):
    install_shipped_rules()
    save_skill(SKILL)


def rehearsed(source=TEAM, **agent):
    return rehearse(TeamVersion(source=source), Agent(name="default", **agent))


def forecast(source=TEAM):
    return {call.tool: call.words for call in rehearsed(source).parts[0].calls}


def test_it_says_which_steps_will_ask_and_runs_nothing():
    assert forecast() == {"read_file": "Passes", "write_file": "Passes", "send_email": "Needs approval"}
    assert rehearsed().parts[0].calls[2].rules == ["Sending asks"]
    assert (rehearsed().problems, Action.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    ("tool", "condition", "effect", "words"),
    [
        ("send_email", 'agent == "default"', "allow", "Passes, unless its target comes from a result’s text"),
        ("send_email", 'agent == "other"', "allow", "Needs approval"),
        ("send_email", '"example.com" in facts.hosts', "allow", "May need approval"),
        ("send_email", "!has(args.to)", "allow", "May need approval"),
        ("read_file", 'args.path == "workspace/a.txt"', "ask", "Needs approval"),
        ("read_file", 'requester == "kim"', "deny", "May be refused"),
    ],
)
def test_it_follows_the_rules_as_far_as_the_call_is_known(tool, condition, effect, words):
    Rule.objects.create(name="Ours", tool=tool, condition=condition, effect=effect)
    assert forecast()[tool] == words


def test_it_knows_what_rules_say_of_sources_and_concerns():
    Rule.objects.create(name="Ours", tool="send_email", effect="allow", covers_prose=True)
    Rule.objects.create(name="Doubts", tool="write_file", condition="size(concerns) > 0", effect="ask")
    assert forecast() == {"read_file": "Passes", "write_file": "May need approval", "send_email": "Passes"}


def test_a_rule_on_sending_reaches_a_post():
    Connection.objects.create(kind="http", name="site", options={"url": "https://example.com"})
    source = TEAM.replace("skill: tell", "tier: cheap").replace("send_email]", "http_fetch]")
    assert "Sending asks" in next(one.rules for one in rehearsed(source).parts[0].calls if one.tool == "http_fetch")


def test_a_model_may_do_all_that_its_tools_can():
    source = TEAM.replace("skill: tell", "tier: cheap")
    assert forecast(source)["write_file"] == "May need approval"
    assert forecast(source + "    read_only: true")["write_file"] == "Refused"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("skill: tell", "skill: told", "Line 7, members.teller.skill: there is no live skill told."),
        ("skill: tell", "tier: cheap", "Line 5, members.teller: it has no skill, so it needs a model"),
        (", send_email]", "]", "Line 7, members.teller.skill: tell calls send_email, which is not granted"),
        ("send_email]", "send_email, sql]", "Line 8, members.teller.tools[3]: there is no tool sql."),
        ("reader:", "raeder:", "Line 7, members.teller.skill: tell needs the input reader"),
        (
            "skill: tell",
            "skill: tell\n    read_only: true",
            "Line 7, members.teller.skill: its call of write_file will",
        ),
    ],
)
def test_what_the_installation_lacks_names_its_line(old, new, problem):
    assert rehearsed(TEAM.replace(old, new)).problems[0].startswith(problem)


def test_a_member_has_no_tool_that_the_agent_lacks():
    assert "the agent may not use send_email" in rehearsed(tools=["*_file"]).problems[0]


def test_a_refusal_stops_the_team_only_if_the_step_is_sure_to_come():
    Rule.objects.create(name="No mail", tool="send_email", effect="deny")
    assert "send_email will be refused: No mail" in rehearsed().problems[0]
    save_skill(SKILL.replace("why: Send it.,", """why: Send it., when: "${{ reader != '' }}","""))
    assert (rehearsed().problems, forecast()["send_email"]) == ([], "Refused")
