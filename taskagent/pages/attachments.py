"""Attached files, to look at in place."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from django.utils.safestring import SafeString

from taskagent.pages.files import picture_type
from taskagent.pages.markdown import render_markdown
from taskagent.plain_text import decode

MAX_SHOWN = 50_000


@dataclass
class Attachment:
    name: str
    content: bytes
    urls: Mapping[str, str]  # its own and its companions', by name

    @property
    def url(self) -> str:
        return self.urls[self.name]

    @property
    def is_picture(self) -> bool:
        return picture_type(self.content) is not None

    @property
    def is_markdown(self) -> bool:
        return self.name.lower().endswith((".md", ".markdown"))

    @property
    def is_cut(self) -> bool:
        return len(self._whole_text) > MAX_SHOWN

    @property
    def text(self) -> str:
        return self._whole_text[:MAX_SHOWN]

    def html(self) -> SafeString:
        return render_markdown(self.text, self.urls, posixpath.dirname(self.name))

    @cached_property
    def _whole_text(self) -> str:
        decoded = decode(self.content)
        return decoded[0] if decoded else ""
