"""Keeping briefs as templates."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account
from taskagent.accounts.people import require_admin, require_operator
from taskagent.tasks.brief import fill_in
from taskagent.tasks.models import Brief, Template


@transaction.atomic
def save_template(template: Template, by: Account, name: str, **brief: Any) -> Template:
    require_keeper(template, by)
    if Template.objects.filter(name=name).exclude(pk=template.pk).exists():
        raise ValidationError(_("Another template is called “%(name)s”. Choose a different name.") % {"name": name})
    template.name = name
    fill_in(template, **brief)
    template.full_clean(exclude=["constraints", "attachments", "type"])
    template.save()
    return template


def delete_template(template: Template, by: Account) -> None:
    require_keeper(template, by)
    template.delete()


def require_keeper(brief: Brief, by: Account) -> None:
    """Whoever saved a template or a schedule may change it, and so may admins."""
    (require_operator if brief.requester_id == by.pk else require_admin)(by)
