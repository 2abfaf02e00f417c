"""Text that would be a formula, markup, a template or a second header, if anything took it for more than text."""

import re
from html.parser import HTMLParser

TAG = "x-planted"


def planted_line(label):
    """For the fields that refuse a line break. The label tells where a copy came from."""
    return f"=1+1 <{TAG} {label}>{{{{7*7}}}}%s\" {TAG} ' {TAG} ."


def planted(label):
    return planted_line(label) + "\r\nBcc: x@example.com\u2028."


def labels_in(text):
    return set(re.findall(rf"<{TAG} ([a-z-]+)>", text))


class Page(HTMLParser):
    """A page's text, the fields of its search forms, and any markup that came from planted text."""

    CDATA_CONTENT_ELEMENTS = RCDATA_CONTENT_ELEMENTS = ()  # a tag counts even in a title, which it might have closed

    def __init__(self, html):
        super().__init__()
        self.pieces, self.filters, self.intruders, self.is_search = [], set(), [], False
        self.feed(html)
        self.text = "".join(self.pieces)

    def handle_starttag(self, tag, attributes):
        values = {name: value or "" for name, value in attributes}
        is_script = any(values.get(name, "").startswith("javascript:") for name in ("href", "src", "action"))
        if TAG in tag or any(TAG in name for name in values) or is_script:
            self.intruders.append(self.get_starttag_text())
        if tag == "form":
            self.is_search = values.get("method", "get") == "get"
        elif self.is_search and "name" in values:
            self.filters.add(values["name"])
        self.pieces.append(values.get("value", ""))

    def handle_data(self, text):
        self.pieces.append(text)

    def handle_endtag(self, tag):
        self.is_search &= tag != "form"
