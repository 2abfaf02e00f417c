import pytest

from taskagent.tasks.journal import changing
from taskagent.tasks.present import present
from taskagent.tasks.propose import propose, tools_for
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection


@pytest.fixture
def call(task):
    def run(tool, args, **place):
        proposal = propose(tools_for(task), tool, args, Folder(task.pk))
        with changing(task.pk) as locked:
            return present(locked, proposal, **place)

    return run


def test_an_attachment_is_shown_as_it_was_pinned(as_operator, task, call, shuts_out):
    Connection.objects.create(kind="mailbox", name="demo")
    Folder(task.pk).write("report.md", b"# Before")
    step = call("send_email", {"to": ["a@example.com"], "subject": "S", "body": "B", "attachments": ["report.md"]})
    Folder(task.pk).write("report.md", b"# After")
    url = f"/revisions/{step.action.revision.pk}/files/report.md"
    assert "<h1>Before</h1>" in as_operator.get("/inbox").text
    assert as_operator.get(url).content == b"# Before"
    assert shuts_out(url)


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
    rerun = call("write_file", args, rerun_of=call("write_file", args))
    assert "The first may still land" in as_operator.get(f"/inbox/{rerun.action_id}").text


def test_a_malformed_question_is_shown_as_a_failed_call(as_operator, call):
    assert "do not fit" in as_operator.get(f"/inbox/{call('ask_person', {'options': 3}).action_id}").text
