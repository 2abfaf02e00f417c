"""Showing why a verb refused: on the form that was sent, or else as a warning on the next page."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.forms import BaseForm
from django.http import HttpRequest


@contextmanager
def shown_on(form: BaseForm) -> Iterator[None]:
    """If a verb refuses, the view goes on past this block, and the form carries the reason."""
    try:
        yield
    except ValidationError as error:
        form.add_error(None, error)


@contextmanager
def warned_of(request: HttpRequest) -> Iterator[None]:
    """The same for a button, which has no form to come back to."""
    try:
        yield
    except ValidationError as error:
        messages.warning(request, " ".join(error.messages))
