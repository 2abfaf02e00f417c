import pytest

from approvals import key_arguments
from approvals.key_arguments import differences
from approvals.models import Action, Revision


def as_call(tool, args, room, targets=()):
    action = Action(tool=tool)
    action.revision = Revision(args=args, facts={"targets": targets})
    return key_arguments.as_call(action, room)


def test_long_texts_do_not_crowd_out_what_comes_after_them():
    line = as_call("post", {**dict.fromkeys("abcd", "Dear all, " * 500), "channel": "#sales", "amount": 12}, 120)
    assert line.startswith('post(a="Dear all, ')
    assert line.endswith('channel="#sales", amount=12, …)')
    assert len(line) < 130


def test_settings_crowd_out_neither_the_recipient_nor_the_amount():
    args = {"total": "9000.00", **dict.fromkeys("abcdef", 1), "to": ["Eve@example.net"]}
    assert as_call("pay", args, 120, ["eve@example.net"]) == (
        'pay(total="9000.00", a=1, b=1, c=1, d=1, to=["Eve@example.net"], …)'
    )


def test_a_model_is_told_whole_ids():
    ids = {name: f"{n}0000000-1111-2222-3333-444444444444" for n, name in enumerate(("file_id", "folder_id", "owner"))}
    assert as_call("move", ids, 120) == f'move(file_id="{ids["file_id"]}", folder_id="{ids["folder_id"]}", …)'


def test_a_second_line_does_not_pass_for_part_of_a_comment():
    assert as_call("shell", {"command": "ls  # look\n  rm a"}, 120) == r'shell(command="ls # look\nrm a")'


def test_a_long_name_keeps_its_end():
    assert (
        as_call("open", {"path": "/srv/" + "deep/" * 40 + "a.txt"}, 40)
        == 'open(path="/srv/deep/deep/…deep/deep/a.txt")'
    )


def test_a_secret_is_masked_before_it_is_cut_or_compared():
    calls = {n: {"env": [{"name": "API_KEY", "value": f"{n}fictional-key-77"}], "password": {"pin": n}} for n in (1, 2)}
    assert differences(calls) == {1: [], 2: []}
    assert as_call("start", calls[1], 120) == 'start(env.0.name="API_KEY", env.0.value="•••", password.pin="•••")'


@pytest.mark.parametrize(
    ("calls", "found"),
    [
        ([{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 2, "b": 1}], [["a 1", "b 1"], ["a 1", "b 2"], ["a 2"]]),
        ([{"to": ["a"]}, {"to": ["a", "b"]}], [["to.1 None"], ["to.1 b"]]),
        ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], [[], []]),
        ([{"q": "x" * 900 + end} for end in "12"], [[f"q …{'x' * 39}{end}"] for end in "12"]),
    ],
)
def test_each_call_gets_what_tells_it_from_all_the_others(calls, found):
    told = differences(dict(enumerate(calls))).values()
    assert [[f"{one.name} {one.text}" for one in arguments] for arguments in told] == found
