from decimal import Decimal
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

COUNT = [MinValueValidator(1), MaxValueValidator(10**9)]


class Budget(models.Model):
    """How much a task may use before a person is asked. A task starts with its agent's."""

    max_steps = models.PositiveBigIntegerField(_("steps"), default=100, validators=COUNT)
    max_tokens = models.PositiveBigIntegerField(_("tokens"), default=5_000_000, validators=COUNT)
    max_cost = models.DecimalField(
        _("cost"), max_digits=14, decimal_places=2, default=10, validators=[MinValueValidator(Decimal("0.01"))]
    )
    max_minutes = models.PositiveBigIntegerField(
        _("minutes of work"), default=120, validators=COUNT, help_text=_("Waiting does not count.")
    )

    class Meta:
        abstract = True

    def limits(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in Budget._meta.fields}
