"""Changes to the overrides."""

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import transaction

from approvals import audit
from approvals.models import Override


@transaction.atomic
def set_override(tool: str, treatment: str, by: AbstractBaseUser) -> None:
    Override(tool=tool, treatment=treatment).clean_fields()
    Override.objects.update_or_create(tool=tool, defaults={"treatment": treatment})
    audit.append(by, "override.set", tool, treatment=treatment)


@transaction.atomic
def remove_override(tool: str, by: AbstractBaseUser) -> None:
    if Override.objects.filter(tool=tool).delete()[0]:
        audit.append(by, "override.removed", tool)
