from approvals.analysis import Flag, Kind
from taskagent.pages import wording


def test_every_fact_has_words():
    assert set(wording.SENTENCES) == {*Kind, *Flag}
    assert set(wording.HEADLINES) == set(Kind)


def test_an_emails_to_comes_first(ask):
    step = ask("send_email", {"to": ["zoe@example.com"], "cc": ["al@example.com", "bo@example.com"]})
    assert wording.headline(step.action) == "Send to zoe@example.com, al@example.com and 1 more"


def test_a_call_that_also_deletes_is_not_said_to_only_read(ask):
    assert wording.effects(ask("shell", {"command": "ls; rm a"}).action.revision.facts) == ["Deletes data."]
