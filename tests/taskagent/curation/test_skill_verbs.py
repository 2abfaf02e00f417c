import pytest
from django.core.exceptions import PermissionDenied, ValidationError

from approvals.errors import Conflict
from approvals.models import AuditEntry
from memory import skill_uses
from memory.choosing import find_skill
from memory.library import save_compiled, withdraw
from memory.models import Skill
from taskagent.curation import skills, verbs
from taskagent.examples.install import install_examples

SOURCE = """
name: ring
description: Rings the bell.
triggers: [Ring the bell]
steps: [{id: one, tool: bell, why: Asked.}]
result: Rung.
"""
PART = SOURCE.replace("name: ring", "name: part").replace("triggers: [Ring the bell]\n", "")
CALLER = SOURCE.replace("tool: bell", "skill: part")


@pytest.fixture
def skill(db):
    return save_compiled(SOURCE, key="k", support=3).skill


def fires():
    return find_skill("Ring the bell", []) is not None


def test_the_compiler_leaves_an_admins_edit_alone(skill, admin):
    mine = skills.edit(skill, SOURCE.replace("Rung", "Rang"), admin, seen=1)
    assert save_compiled(SOURCE, key="k", support=4) == mine
    withdraw(skill, "A run contradicts it.")
    assert (find_skill("Ring the bell", []).version, AuditEntry.objects.last().kind) == (mine, "skill.edited")
    with pytest.raises(Conflict):
        skills.edit(skill, SOURCE, admin, seen=1)
    with pytest.raises(ValidationError, match="name has to stay"):
        skills.edit(skill, PART, admin)


def test_the_demo_leaves_an_admins_edit_alone(admin):
    install_examples()
    skill = Skill.objects.first()
    mine = skills.edit(skill, f"# Ours now\n{skill.current.source}", admin)
    install_examples()
    assert Skill.objects.first().current == mine


def test_with_review_required_each_new_version_waits_and_its_parts_are_approved_with_it(admin):
    skills.save_settings(admin, requires_review=True, uses_aid=False)
    save_compiled(PART, key="part")
    skill = save_compiled(CALLER, key="k", support=3).skill
    assert (skill.status, fires()) == ("unreviewed", False)
    skills.approve(skill, admin, seen=1)
    save_compiled(CALLER, key="k", support=4)
    assert fires()
    save_compiled(SOURCE, key="k", support=4)
    assert not fires()
    with pytest.raises(Conflict):
        skills.approve(skill, admin, seen=1)


def test_reinstating_lifts_a_bad_record_and_a_suspension(skill, admin):
    fact = verbs.add("fact", "There is a bell.", admin)
    skills.rest_on(skill, [fact], admin)
    verbs.retire(fact, admin)
    for task_id in range(3):
        skill_uses.begin([skill.current], task_id)
        skill_uses.judge(skill.uses.first(), "fault")
    skills.reinstate(skill, admin)
    assert fires()
    skills.set_enabled(skill, admin, enabled=False)
    assert not fires()


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([CALLER], "no such skill"),
        ([CALLER, PART.replace("tool: bell", "skill: ring")], "ring → part → ring"),
        ([SOURCE, "name: ["], "not valid YAML"),
    ],
)
def test_an_import_is_all_or_nothing(admin, sources, message):
    with pytest.raises(ValidationError, match=message):
        skills.import_skills(sources, admin)
    assert not Skill.objects.exists()


def test_only_admins_curate(skill, operator):
    for verb in (
        lambda: skills.add(PART, operator),
        lambda: skills.edit(skill, SOURCE, operator),
        lambda: skills.import_skills([PART], operator),
        lambda: skills.set_enabled(skill, operator, enabled=False),
        lambda: skills.approve(skill, operator),
        lambda: skills.reinstate(skill, operator),
        lambda: skills.rest_on(skill, [], operator),
        lambda: skills.save_settings(operator, requires_review=False, uses_aid=True),
    ):
        with pytest.raises(PermissionDenied):
            verb()
