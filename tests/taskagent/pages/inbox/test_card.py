from django.utils import timezone

from approvals.models import Action
from taskagent.tasks.engine.deadlines import meet_deadline
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.submit import submit
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection


def test_an_attachment_is_shown_as_it_was_pinned(as_operator, task, call):
    Connection.objects.create(kind="mailbox", name="demo")
    Folder(task.pk).write("report.md", b"# Before")
    step = call("send_email", {"to": ["a@example.com"], "subject": "S", "body": "B", "attachments": ["report.md"]})
    Folder(task.pk).write("report.md", b"# After")
    url = f"/revisions/{step.action.revision.pk}/files/report.md"
    contents = f"/revisions/{step.action.revision.pk}/contents/0"
    assert f'hx-get="{contents}"' in as_operator.get("/inbox").text
    assert "<h1>Before</h1>" in as_operator.get(contents).text
    assert as_operator.get(url).content == b"# Before"


def test_a_file_change_is_a_diff(as_operator, task, call):
    Folder(task.pk).write("workspace/a.txt", b"old\n")
    call("write_file", {"path": "workspace/a.txt", "content": "new\n"})
    assert '<span class="removed">-old</span><span class="added">+new</span>' in as_operator.get("/inbox").text


def test_a_chart_is_a_picture(as_operator, call):
    step = call("chart", {"path": "workspace/c.png", "labels": ["a"], "series": [{"name": "n", "values": [1]}]})
    url = f"/revisions/{step.action.revision.pk}/picture"
    assert f'src="{url}"' in as_operator.get("/inbox").text
    assert as_operator.get(url)["Content-Type"] == "image/png"


def test_a_rerun_warns(as_operator, call):
    args = {"path": "workspace/a.txt", "content": ""}
    first = call("write_file", args)
    Action.objects.update(started_at=timezone.now())
    assert (
        "The first may still land"
        in as_operator.get(f"/inbox/{call('write_file', args, repeats=first).action_id}").text
    )


def test_a_rejected_call_is_reopened_once_with_no_warning(as_operator, call, teammate):
    step = call("write_file", {"path": "workspace/a.txt", "content": ""})
    decide(step, teammate, approve=False, revision=1, comment="Not yet")
    url = f"/inbox/{step.action_id}"
    assert "Rejected by tess" in as_operator.get(f"/tasks/{step.task_id}").text
    assert ">Reopen</button>" in as_operator.get(url).text
    again = as_operator.post(f"{url}/reopen", follow=True).text
    assert "This reopens" in again
    assert "may still land" not in again
    second_try = as_operator.post(f"{url}/reopen", follow=True).text
    assert "only once" in second_try
    assert "See the new card" in second_try


def test_an_expired_call_is_found_and_asked_again(as_operator, call):
    step = call("write_file", {"path": "workspace/a.txt", "content": ""})
    Action.objects.update(expires_at=timezone.now())
    meet_deadline(step.action_id)
    assert "See what expired" in as_operator.get("/inbox").text
    assert ">Ask again</button>" in as_operator.get("/inbox?show=expired").text
    assert "data-primary" in as_operator.post(f"/inbox/{step.action_id}/reopen", follow=True).text
    assert "Nothing in this view" in as_operator.get("/inbox?show=expired").text


def test_an_outside_agents_call_has_no_preview(as_operator, ask):
    ask()
    assert "no preview, since an outside agent" in as_operator.get("/inbox").text


def test_a_past_rejection_is_shown_with_who_and_why(as_operator, ask, teammate):
    decide(ask(), teammate, approve=False, revision=1, comment="<b>Paid twice</b>")
    ask()
    page = " ".join(as_operator.get("/inbox").text.split())
    assert "tess rejected </strong> this same call" in page
    assert "&lt;b&gt;Paid twice" in page


def test_a_call_is_allowed_with_the_chosen_arguments_varying(as_operator, ask, robot):
    task = submit(robot, "Pay the bills", driver="outside")
    url = f"/inbox/{ask(args={'payee': 'a', 'amount': 1}, task=task).action_id}"
    assert 'value="allow"' in as_operator.get(url).text
    assert "<code>amount</code>" in as_operator.get(f"{url}?mode=allow").text
    as_operator.post(url, {"revision": 1, "decision": "allow", "varying": ["1"]})
    assert ask(args={"payee": "a", "amount": 2}, task=task).action.status == "approved"
    assert ask(args={"payee": "b", "amount": 2}, task=task).action.status == "pending"


def test_allowing_is_not_offered_where_no_call_can_follow(as_operator, ask):
    assert 'value="allow"' not in as_operator.get(f"/inbox/{ask().action_id}").text


def test_a_malformed_question_is_shown_as_a_failed_call(as_operator, call):
    assert "do not fit" in as_operator.get(f"/inbox/{call('ask_person', {'options': 3}).action_id}").text
