import json

import pytest
from django.core.management import CommandError, call_command

from memory.models import Run
from taskagent.management import base

RUN = {"goal": "Renew Zoë’s loan", "accepted": True, "steps": [{"tool": "renew_loan", "args": {"loan": "L-7"}}]}
OTHER = RUN | {"goal": "Renew Kim’s loan"}
ASK = {"role": "user", "content": [{"type": "text", "text": "Renew loan L-7"}]}
FUNCTION = {"name": "renew_loan", "arguments": '{"loan": "L-7"}'}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "type": "function", "function": FUNCTION}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": '{"due": "2031-04-01"}'}
ANSWER = {"role": "assistant", "content": "Renewed."}
CHAT = [{"role": "system", "content": "Be brief."}, ASK, CALL, RESULT, ANSWER]
ITEMS = [
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "a", **FUNCTION},
    {"type": "function_call_output", "call_id": "a", "output": RESULT["content"]},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Renewed."}]},
]


def lines(*values):
    return "".join(f"{json.dumps(value, ensure_ascii=False)}\n" for value in values)


@pytest.fixture
def load(db, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(base.Command, "prepare", lambda self: None)  # the test database is already migrated

    def load(text, *options, encoding="utf-8"):
        (tmp_path / "runs").write_bytes(text.encode(encoding))
        call_command("runs", "import", str(tmp_path / "runs"), *options)
        return capsys.readouterr().out

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (lines(RUN, OTHER).replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (lines(RUN, OTHER), "utf-16"),
        (lines(RUN, OTHER), "cp1252"),
        (json.dumps([RUN, OTHER], indent=2), "utf-8"),
    ],
)
def test_a_file_however_saved_gives_the_same_runs(load, text, encoding):
    assert "imported: 2. Already known: 0" in load(text, encoding=encoding)
    assert "imported: 0. Already known: 2" in load(lines(RUN, OTHER))


@pytest.mark.parametrize(
    "text",
    [
        lines({"messages": CHAT}),
        json.dumps(CHAT, indent=2),
        lines(*CHAT),
        lines({"input": "Renew loan L-7", "output": ITEMS}),
        lines([*CHAT, {"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Any time."}]),
        lines(
            [
                ASK,
                {"role": "assistant", "function_call": FUNCTION},
                {"role": "function", "content": RESULT["content"]},
                ANSWER,
            ]
        ),
    ],
)
def test_a_message_log_becomes_a_run(load, text):
    load(text, "--accepted")
    run = Run.objects.get()
    content = json.loads(run.content)
    assert (run.goal, run.accepted, run.obstacle, content["answer"]) == ("Renew loan L-7", True, "", "Renewed.")
    step = {"tool": "renew_loan", "args": {"loan": "L-7"}, "result": {"due": "2031-04-01"}}
    assert content["steps"] == [step | {"error": "", "read_only": False}]


@pytest.mark.parametrize("content", ["Error: no such loan", '{"error": "no such loan"}', "KeyError: no such loan"])
def test_a_failure_in_a_log_is_recognised(load, content):
    load(lines({"messages": [ASK, CALL, RESULT | {"content": content}], "accepted": False}), "--accepted")
    run = Run.objects.get()
    assert not run.accepted
    assert "no such loan" in json.loads(run.content)["steps"][0]["error"]


def test_a_conversation_that_the_user_steered_is_not_compiled(load):
    assert "Not to be compiled: 1. A person" in load(lines([ASK, ANSWER, ASK, CALL, RESULT]), "--accepted")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"goal": "Cut\n', "starts on line 3 is not valid"),
        ("[" * 100_000, "Line 3 is nested too deeply"),
        (lines(7), "Line 3: A run must be a JSON object"),
        (lines({"messages": CHAT}), "Line 3: It has no verdict"),
        (lines({"goal": "Go", "steps": [], "success": False}), "Line 3: “success” looks like its verdict"),
        (lines([RUN, RUN | {"steps": [{"args": {}}]}]), "Line 3, item 2: steps.0.tool"),
        (lines({"messages": [ASK, RESULT], "accepted": True}), "Line 3: Message 2: It answers no earlier"),
        (lines({"messages": [ANSWER], "accepted": True}), "Line 3: The conversation does not open"),
    ],
    ids=range(8),
)
def test_an_error_names_its_line_and_nothing_is_imported(load, line, cause):
    with pytest.raises(CommandError, match=cause):
        load(f"{lines(RUN)}\n{line}")
    assert not Run.objects.exists()
