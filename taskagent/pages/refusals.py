from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.forms import BaseForm


@contextmanager
def shown_on(form: BaseForm) -> Iterator[None]:
    """If a verb refuses, the view goes on past this block, and the form carries the reason."""
    try:
        yield
    except ValidationError as error:
        form.add_error(None, error)
