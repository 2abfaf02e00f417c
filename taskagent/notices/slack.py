"""Notices through Slack's incoming webhooks. Others' words go only in plain_text, which makes no mention or link."""

import json
from collections.abc import Iterator
from html import escape
from typing import Any

from django.utils.translation import gettext as _

from taskagent.notices.models import Notice
from taskagent.notices.posting import credentials_for, post


def send(notice: Notice) -> None:
    message = {"text": notice.data["title"], "blocks": list(_blocks(notice.data)), "unfurl_links": False}
    post(notice.account, credentials_for(notice)["url"], json.dumps(message).encode(), {})


def _blocks(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not (task := data.get("task")):
        yield _plain(data["title"])
        return
    yield _link(task["url"], data["title"])
    yield from (_plain(text) for text in (task["goal"], data.get("result")) if text)
    for action in data.get("actions", []):
        yield _link(action["url"], action["label"])
        yield _plain(action["summary"])
    if more := len(data.get("action_ids", [])) - len(data.get("actions", [])):
        yield _link(task["url"], _("and %d more") % more)


def _plain(text: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "plain_text", "text": escape(text, quote=False), "emoji": False}}


def _link(url: str, own_words: str) -> dict[str, Any]:
    return {"type": "section", "text": {"type": "mrkdwn", "text": f"*<{url}|{own_words}>*", "verbatim": True}}
