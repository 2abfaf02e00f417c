"""Hidden characters as pages show them."""

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from approvals.hidden_characters import HIDDEN, spelled_out

__all__ = ["HIDDEN", "highlighted", "spelled_out"]


def highlighted(text: str) -> SafeString:
    return mark_safe(HIDDEN.sub(lambda found: f'<mark class="invisible">U+{ord(found[0]):04X}</mark>', escape(text)))
