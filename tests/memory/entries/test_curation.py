import pytest
from django.core.exceptions import ValidationError

from memory.entries import curation
from memory.entries.lifecycle import Citation
from memory.entries.preferences import fill, in_force, learn_from_edit
from memory.entries.scope import Scope


def test_an_entry_is_shared_and_a_repeat_finds_it(admin):
    fact = curation.add("fact", "Refunds need a manager.", admin)
    assert curation.add("fact", " Refunds  need a manager.\n", admin) == fact
    assert (fact.status, fact.owner, fact.task_type) == ("active", None, "")
    assert [(one.author, one.task_id) for one in fact.evidence.all()] == [(admin, None)]


def test_adding_a_retired_entry_again_restores_it(admin):
    fact = curation.add("fact", "Refunds need a manager.", admin)
    curation.retire(fact, admin)
    curation.retire(fact, admin)
    assert curation.add("fact", fact.text, admin).status == "active"
    assert [one.supports for one in fact.evidence.all()] == [True, False, True]


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("fact", " \n", "needs some text"),
        ("fact", "a\0", "NUL"),
        ("fact", "a\ud800", "broken Unicode"),
        pytest.param("fact", "a" * 4001, "at most 4000", id="long"),
        ("rumour", "a", "kind must be"),
    ],
)
def test_bad_entries_are_refused(admin, kind, text, cause):
    with pytest.raises(ValidationError, match=cause):
        curation.add(kind, text, admin)


def test_activating_a_candidate_supersedes_its_rival(admin):
    scope = Scope(admin.pk, "report")
    for task_id, value in enumerate(["bar", "pie"]):
        preference, *_ = learn_from_edit(scope, "chart", {}, {"type": value}, Citation(task_id, 1, admin.pk))
        curation.activate(preference, admin)
    assert fill(in_force(scope), "chart", {}, ()) == ({"type": "pie"}, [preference])
    assert preference.superseded.get().status == "retired"
