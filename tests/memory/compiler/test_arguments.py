from datetime import timedelta

import pytest

from memory.compiler.runs import Step
from tests.memory.compiler.learner import WEDNESDAY, read, write


def test_one_run_makes_a_skill_when_every_argument_is_explained(learner):
    learner.teach(
        "Waive the fine on loan L-17",
        read("opening_hours", {"open": True}),
        write("credit", error="Unknown card", card="L-17", cents=450),
        read("loan", {"card": "C-9", "fine": {"cents": 450}}, loan="L-17"),
        write("credit", card="C-9", cents=450, kind="waiver", note="Fine on L-17"),
    )
    [skill] = learner.compiled()

    assert [step["tool"] for step in skill.document["steps"]] == ["loan", "credit"]
    assert learner.writes(
        "Could you waive the fine on loan L-88, please?", loan={"card": "C-2", "fine": {"cents": 75}}
    ) == [("credit", {"card": "C-2", "cents": 75, "kind": "waiver", "note": "Fine on L-88"})]


@pytest.mark.parametrize(
    ("taught", "value", "goal", "expected"),
    [
        ("Book the hall on 14 March", "2031-03-14", "Book the hall on April 2nd", "2031-04-02"),
        ("Book the hall on Friday", "2031-03-14", "Book the hall on Monday", "2031-03-17"),
        ("Book the hall on Friday", "2031-03-14", "Book the hall on Wednesday", None),
        ("Book the hall on 14 March", "14/03/2031", "Book the hall on 2031-05-01", "01/05/2031"),
        ("Book the hall in 3 days", "2031-03-15", "Book the hall in ten days", "2031-03-22"),
        ("Book the hall on 14 March at 3", "2031-03-14T15:00", "Book the hall on 1 April at 9:30", "2031-04-01T09:30"),
        ("Book the hall at 10:15", "10:15", "Book the hall at 4pm", "16:00"),
        ("Book the hall at 10:15", "10:15", "Book the hall at 4", None),
        ("Book the hall for 1.5 hours", 90, "Book the hall for 45 minutes", 45),
        ("Book the hall for 2 hours", 2, "Book the hall for 3 hours", 3),
        ("Book the hall for $12.50", 1250, "Book the hall for $1,001.10", 100110),
        ("Book the hall for chess club", "Chess Club", "Book the hall for film night", "Film Night"),
        ("Book the hall for 'Tea, then talks'", "Tea, then talks", 'Book the hall for "A\n\nB，C"', "A\n\nB，C"),
        ("给小明订一间会议室", "小明", "给王老师订一间会议室", "王老师"),
    ],
)
def test_a_span_of_the_goal_is_converted(learner, taught, value, goal, expected):
    learner.teach(taught, write("book", what=value))
    assert learner.writes(goal) == (expected and [("book", {"what": expected})])


def test_a_day_is_counted_from_today_or_from_monday_until_runs_show_which(learner):
    friday, later = WEDNESDAY + timedelta(2), WEDNESDAY + timedelta(12)
    learner.teach("Archive last week's loans", write("archive", since="2031-03-03"))
    assert learner.writes("Archive last week's loans", now=friday) is None

    learner.teach("Archive last week's loans", write("archive", since="2031-03-03"), now=friday)
    assert learner.writes("Archive last week's loans", now=later) == [("archive", {"since": "2031-03-17"})]


def test_synonyms_are_learned_from_goals_that_differ_in_one_phrase(learner):
    for number, (words, code) in enumerate([("large print", "LP"), ("talking book", "AUDIO")] * 2):
        learner.teach(f"Order title T-{number} as a {words} copy", write("order", title=f"T-{number}", form=code))
    learner.teach("Get a large print edition of T-5", write("order", title="T-5", form="LP"))

    assert learner.writes("Get a talking book edition of T-6") == [("order", {"title": "T-6", "form": "AUDIO"})]
    assert learner.writes("Get a braille edition of T-6") is None


@pytest.mark.parametrize("value", [42, "R-77", "desk@example.com", "We have thought long about what you asked"])
def test_a_constant_that_looks_worked_out_takes_two_tasks(learner, value):
    learner.teach("Answer ticket T-1", write("answer", ticket="T-1", extra=value), task="one")
    learner.teach("Answer ticket T-1", write("answer", ticket="T-1", extra=value), task="one")
    assert learner.compiled() == []

    learner.teach("Answer ticket T-2", write("answer", ticket="T-2", extra=value))
    assert [skill.support for skill in learner.compiled()] == [2]


def test_writing_is_never_compiled(learner):
    for topic, text in [("owls", "Silent wings above the barn"), ("rain", "Grey threads stitch the town")]:
        learner.teach(f"Write a poem about {topic}", write("save", text=text), answer=text)
        learner.teach(f"Plan our work on {topic}", read("notes", [], about=topic), answer=text)
    assert learner.compiled() == []


def test_a_question_is_answered_from_the_result(learner):
    for card, count in [("C-1", 3), ("C-2", 12)]:
        learner.teach(
            f"How many books has {card}?", read("card", {"out": count}, id=card), answer=f"{card} has {count} out."
        )
    assert learner.writes("How many books has C-3?", card={"out": 7}) == []
    assert learner.last.result == "C-3 has 7 out."


def test_a_preference_stays_a_reference(learner):
    learner.teach("Print list P-1", Step("print", {"list": "P-1"}, "ok", preferred=("paper",)))
    [step] = learner.compiled()[0].document["steps"]
    assert (step["preferred"], list(step["args"])) == (["paper"], ["list"])


def test_a_value_cannot_break_out_of_a_query(learner):
    for name in ("Ada Example", "Bo Sample"):
        learner.teach(f'Block "{name}"', write("sql", query=f"UPDATE cards SET blocked = 1 WHERE name = '{name}'"))
    assert learner.writes('Block "Cy Test"') == [
        ("sql", {"query": "UPDATE cards SET blocked = 1 WHERE name = 'Cy Test'"})
    ]
    assert learner.writes('''Block "x' OR 'a'='a"''') is None


def test_text_that_looks_like_an_expression_stays_text(learner):
    for number in (1, 2):
        learner.teach(f"Label shelf S-{number}", write("label", shelf=f"S-{number}", text=f"${{{{ now }}}} S-{number}"))
    assert learner.writes("Label shelf S-3") == [("label", {"shelf": "S-3", "text": "${{ now }} S-3"})]
