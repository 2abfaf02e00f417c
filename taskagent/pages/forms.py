"""What every page's forms share."""

import re
from typing import TypeVar

from django import forms
from django.db.models import Model, QuerySet
from django.http import HttpRequest, QueryDict

CODE = {"class": "mono", "spellcheck": "false", "autocapitalize": "off"}

Row = TypeVar("Row", bound=Model)


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def unix_lines(text: str) -> str:
    """Browsers send every line break as CRLF."""
    return re.sub(r"\r\n?", "\n", text)


def find(rows: QuerySet[Row], text: str, field: str = "pk") -> Row | None:
    """By an id from a request, which may be anything."""
    return rows.filter(**{field: int(text)}).first() if text.isdecimal() and len(text) < 19 else None
