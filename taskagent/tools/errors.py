"""The errors that tools raise. They tell a call that did nothing from one that may have taken effect."""

import re
from collections.abc import Iterable, Mapping

from approvals.phrases import say

_LOST_ANSWER = re.compile(
    r"""
      (?<!connect)(?<!connect\ )(?<!connect\ e) timed?[\ _-]?out | deadline[\ _]?exceeded | 超时
    | connection\ (?:was\ )?(?:reset|closed|aborted|lost|broken|terminated) | lost\ connection | disconnected
    | ECONNRESET | EPIPE | broken\ ?pipe | socket\ hang\ up | unexpected\ EOF
    | ReadError | ProtocolError | IncompleteRead | JSONDecodeError
    | bad\ gateway | internal\ server\ error | service\ unavailable
    | \b(?:HTTP|status|code|error)\W{1,3}(?:50[0234]|52\d)\b | MCP\ error\ -32(?:00[01]|603)
    # MCP's SDKs say these after the tool has run: its result did not fit its schema, or it crashed.
    | output\ validation\ error | \AError\ executing\ tool\ [^\s:]+\Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MISSING_FILE = re.compile(
    r"""
      \bno\ such\ (?:file|folder|directory) | \bno\ (?:file|folder)\ named | \bENOENT\b
    | (?:File|Directory)NotFound | NoSuchFile
    | \b(?:file|folder|directory|path)\W{1,3} (?:\S+\ )? (?:was\ |is\ )? (?:not\ found|does\ ?n.t\ exist)
    | (?:not\ found|does\ ?n.t\ exist)\W{1,3}file\b
    | (?:can\ ?n.t|can.t|could\ ?n.t|unable\ to)\ find\W{1,3} (?:the\ )? (?:file|folder|directory|path)\b
    | (?:文件夹?|目录|路径|file)\W{0,3}不存在 | 找不到.{0,3}(?:文件|目录|路径|file) | 没有那个文件
    """,
    re.IGNORECASE | re.VERBOSE,
)


class ToolError(Exception):
    """The call failed, and would fail again. The message is for the model and for people."""


class LocalError(ToolError):
    """The cause lies in this task or its agent, such as a missing file, so it is no lesson about the tool."""


class SignInNeeded(LocalError):
    """The server refused the call, and will until a person signs in to it."""


class TransientError(ToolError):
    """The call did nothing, and may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TooManyRows(ToolError):
    """A SQL write went past its count, and nothing of it remains. `found` has the true count of each of its changes."""

    def __init__(self, message: str, found: Mapping[int, int]) -> None:
        super().__init__(message)
        self.found = found


class NotRecorded(ToolError):
    """A write that was promised an undo could not be recorded, and nothing of it remains."""

    def __init__(self, reason: str, *, may_work_later: bool = False) -> None:
        super().__init__(say("It was rolled back, as it could not be recorded for an undo. {why}", why=reason))
        self.reason, self.may_work_later = reason, may_work_later


class PromptTooLong(ToolError):
    """A model refused a prompt for its length. A shorter one may work."""


class NoAnswer(ToolError):
    """The call was made and no answer came, so it may have taken effect."""


class AnswerTooLarge(NoAnswer):
    """The call was made, and its answer was too large to read. Making it again would give the same."""


def mentions_lost_answer(error: str) -> bool:
    """Whether an error's text reports a time-out or a lost reply, as proxies and wrappers pass these on."""
    return bool(_LOST_ANSWER.search(error[:4000]))


def mentions_missing_file(error: str, paths: Iterable[str]) -> bool:
    """Whether an error's text reports a missing file. It may name one of the call's `paths` instead of "file"."""
    words = error[:4000]
    for path in sorted((path for path in paths if len(path) > 2), key=len, reverse=True):
        words = words.replace(path, "file")
    return bool(_MISSING_FILE.search(words))
