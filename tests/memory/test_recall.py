import pytest

from memory import curation, index
from memory.evidence import Citation
from memory.models import Memory
from memory.preferences import learn_from_edit
from memory.recall import recall
from memory.scope import Scope

EVERYONE = Scope(None, "")
FACTS = [
    "Refunds over 500 francs need a manager.",
    "The mail server is down on Mondays.",
    "Stock levels are in the table stock_2031.",
    "发票必须在月底前寄出",
    "仓库周末不发货",
    "Borealis banks in Zurich.",
]


@pytest.fixture
def facts(admin):
    return [curation.add("fact", text, admin) for text in FACTS]


def prefer(scope, args, tasks=3):
    return [learn_from_edit(scope, "send", {}, args, Citation(task_id, 1, None)) for task_id in range(tasks)][-1]


@pytest.mark.parametrize(
    ("goal", "wanted"),
    [
        ("Start refunding the order", [0]),
        ("看看ＳＴＯＣＫ＿２０３１", [2]),
        ("开一张发票", [3]),
        ("Pay Borealis", [5]),
        ("Is it in the garden?", []),
        ("Print 500 leaflets", []),
        ("'; % \0 \ud800", []),
        ("", []),
    ],
    ids=ascii,
)
def test_only_related_entries_are_recalled(facts, goal, wanted):
    assert recall(goal, EVERYONE) == [facts[position] for position in wanted]


def test_the_kind_of_work_counts_for_more_than_its_particulars(admin):
    cancel = curation.add("procedure", "Cancel the booking 'Winter fair' for Tess", admin)
    curation.add("procedure", "Print the poster 'Grand spring garden party' for Otto", admin)
    assert recall("Cancel the booking 'Grand spring garden party' for Otto", EVERYONE, limit=1) == [cancel]


def test_retired_entries_and_candidates_are_not_recalled(facts, admin):
    curation.retire(facts[0], admin)
    prefer(EVERYONE, {"refund": True}, tasks=2)
    assert recall("refund", EVERYONE) == []


def test_entries_stay_in_their_scope(operator, teammate, admin):
    scope = Scope(operator.pk, "report")
    lesson = Memory.objects.create(kind="lesson", text="Zip large files.", key="k", owner=operator, task_type="report")
    curation.activate(lesson, admin)
    [preference] = prefer(scope, {"type": "bar"})
    assert recall("Send the large file", scope) == [preference, lesson]
    for other in (Scope(teammate.pk, "report"), Scope(operator.pk, "invoice"), EVERYONE):
        assert recall("Send the large file", other) == []


def test_many_preferences_leave_room_for_a_related_fact(facts):
    prefer(EVERYONE, {f"option{number}": number for number in range(6)})
    assert [memory.kind for memory in recall("refund", EVERYONE, limit=4)] == ["preference"] * 3 + ["fact"]


def test_a_common_word_still_counts_for_an_old_entry(admin, monkeypatch):
    monkeypatch.setattr(index, "MAX_ROWS_PER_TERM", 3)
    old = curation.add("fact", "Invoices go by courier", admin)
    for text in ["Cakes go by courier", *(f"Invoices of year {year}" for year in range(5))]:
        curation.add("fact", text, admin)
    assert recall("courier invoices", EVERYONE)[0] == old
