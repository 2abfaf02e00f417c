import re
from pathlib import Path

import pytest

from taskagent.teams.format.definition import InvalidTeam, after_merge, dependencies, layers, with_merge
from taskagent.teams.format.parse import parse

TEAM = """\
name: survey
description: Finds prices.
shape: orchestrator
inputs: {shops: [north, south], limit: 3}
members:
  finder:
    role: Finds.
    output: {type: object, properties: {prices: {type: array, items: {type: number}}}}
  writer:
    role: Writes.
"""


def with_writer(*lines, shape="orchestrator"):
    """Its first line is line 11."""
    return TEAM.replace("orchestrator", shape) + "".join(f"    {line}\n" for line in lines)


def takes(schema):
    return f"input_schema: {{properties: {{x: {schema}}}}}"


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        (["tols: [sql]"], "Line 11, members.writer.tols: there is no such field"),
        (["needs: [writer]"], "Line 11, members.writer.needs: these wait for each other.*writer → writer"),
        (["needs: [nobody]"], "Line 11.*no member nobody"),
        (["goal: ${{ item }}"], "Line 11.*item is not known here"),
        (["goal: ${{ 1 + }}"], "Line 11.*not valid CEL"),
        (["goal: ${{ inputs.shop }}"], "Line 11.*inputs has no field shop. It has: shops, limit"),
        (["goal: ${{ finder.conclusions.price }}"], "Line 11.*finder.conclusions has no field price"),
        (["goal: ${{ finder.notes }}"], "Line 11.*finder has no field notes"),
        (["for_each: north"], "Line 11.*must be a list"),
        (["check: it is fine"], "Line 11.*must give true or false"),
        (["fallback: writer"], "Line 11.*another member"),
        (["output:", "  type: text"], "Line 12, members.writer.output.type: this is not JSON Schema"),
        (["output: {items: {$ref: 'https://example.com/s'}}"], "Line 11.*not a part of this schema"),
        (["output: {$ref: '#/$defs/gone'}"], "Line 11.*not a part of this schema"),
        (["output: {required: [a], $ref: '#/required'}"], "Line 11.*not a part of this schema"),
        (["output: {pattern: '('}"], "Line 11.*not JSON Schema"),
        (["inputs: {y: 1}", "input_schema: {required: [x]}"], "Line 11.*requires x, which nothing gives"),
        (["inputs: {x: 1}", takes("{type: string}")], "Line 11.*“inputs.x” must be text"),
        (["inputs: {x: '${{ inputs.limit }}'}", takes("{minimum: 5}")], "Line 11.*must be at least 5"),
        (["inputs: {x: '${{ finder.conclusions.prices }}'}", takes("{items: {type: string}}")], r"Line 11.*x\[\]"),
        (["inputs: {x: '${{ finder.conclusions }}'}", takes("{required: [tax]}")], "Line 11.*no field tax"),
        (["role: Again."], "Line 10.*given again on line 11"),
        (["goal: !!python/name:os.getcwd x"], "Line 11.*a team is plain data"),
    ],
)
def test_a_mistake_names_its_line(lines, error):
    with pytest.raises(InvalidTeam, match=error):
        parse(with_writer(*lines))


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("- a list", "a team is a YAML mapping with a name, a description, a shape and members"),
        (TEAM + "#" * 100_000, "A team can have at most 100,000 bytes"),
        (TEAM.replace("writer", "the-writer"), "Line 9.*a name starts with a letter"),
        (TEAM.replace("writer", "claims"), "Line 9.*the name claims is taken"),
        (TEAM + "until: ${{ true }}", "Line 11.*only the shape mesh"),
        (TEAM + "lead: {tools: [sql]}", "Line 11, lead.tools: there is no such field"),
        (TEAM + "recheck: {role: Looks., goal: '${{ finder.evidence }}'}", "Line 11.*finder is not known here"),
        (TEAM.replace("    role: ", "    needs: [claims]\n    role: "), "nobody is left"),
        (with_writer("goal: ${{ finder.conclusions }}").replace("Finds.", "F\n    for_each: [1]"), "finder is a list"),
    ],
    ids=range(9),
)
def test_a_team_that_could_not_run_is_refused(source, error):
    with pytest.raises(InvalidTeam, match=error):
        parse(source)


def test_a_pipeline_stage_cannot_read_a_later_one():
    source = with_writer(shape="pipeline").replace("Finds.\n", "Finds.\n    goal: ${{ writer.conclusions }}\n")
    with pytest.raises(InvalidTeam, match=r"Line 8, members.finder.goal: .*finder → writer → finder"):
        parse(source)


@pytest.mark.parametrize(
    "goal",
    ["has(finder.conclusions.tax)", "'finder.notes'", "finder.conclusions.prices.map(p, p * 2)", "inputs.shops.size()"],
)
def test_what_may_work_is_not_refused(goal):
    assert goal in parse(with_writer(f'goal: "${{{{ {goal} }}}}"')).members["writer"].goal


def test_naming_the_claims_puts_a_member_and_its_followers_after_the_merge():
    team = parse(with_writer("goal: ${{ claims }}") + "  sender: {role: Sends., needs: [writer]}\n  other: {role: O}")
    assert dependencies(team) == {"finder": set(), "writer": set(), "sender": {"writer"}, "other": set()}
    assert after_merge(team) == {"writer", "sender"}
    assert layers(with_merge(team)) == [["finder", "other"], ["claims"], ["writer"], ["sender"]]


def test_the_documented_team_is_sound():
    manual = (Path(__file__).parents[4] / "docs/reference/team-format.md").read_text()
    team = parse(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    assert layers(with_merge(team)) == [["prices"], ["claims"], ["report"]]
