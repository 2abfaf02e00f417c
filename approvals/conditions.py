"""Rules' conditions, in CEL."""

from functools import lru_cache

import cel
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_LENGTH = 2000


@lru_cache(maxsize=4096)
def compiled(condition: str) -> cel.Program:
    return cel.compile(condition)


def validate_condition(condition: str) -> None:
    if len(condition) > MAX_LENGTH:
        raise ValidationError(_("A condition can have at most %(limit)d characters.") % {"limit": MAX_LENGTH})
    try:
        compiled(condition)
    except ValueError as error:
        cause = str(error).partition("ERROR: <input>:")[2].splitlines() or [str(error)]
        raise ValidationError(_("This is not valid CEL, at %(cause)s") % {"cause": cause[0][:200]}) from None


def holds(condition: str, context: cel.Context) -> bool:
    """Raises whatever the expression raises, such as KeyError for a missing argument."""
    answer = compiled(condition).execute(context) if condition.strip() else True
    if not isinstance(answer, bool):
        raise TypeError("the condition is neither true nor false")
    return answer
