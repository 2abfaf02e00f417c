"""What people write beside a decision, a review or a correction."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.values import require_storable

MAX_COMMENT = 4000


def require_comment(comment: str) -> None:
    require_storable(comment, "comment")
    if len(comment) > MAX_COMMENT:
        raise ValidationError(_("A comment can have at most %(limit)d characters.") % {"limit": MAX_COMMENT})
