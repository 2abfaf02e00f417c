"""Slows the guessing of passwords, and requests for reset links."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from taskagent.accounts.models import FailedSignIn

MINUTES = 15
PER_NAME = 10
PER_ADDRESS = 50  # an office shares one address


def count_attempt(name: str, address: str) -> None:
    """An attempt counts as failed until it is forgiven, so that guesses sent together cannot all slip under."""
    failures = FailedSignIn.objects
    failures.filter(at__lt=timezone.now() - timedelta(minutes=MINUTES)).delete()
    attempt = failures.create(name=name, address=address)
    if failures.filter(name=name).count() > PER_NAME or failures.filter(address=address).count() > PER_ADDRESS:
        attempt.delete()
        raise ValidationError(_("Too many failed attempts. Try again in %(minutes)d minutes.") % {"minutes": MINUTES})


def count_reset_request(who: str, address: str) -> None:
    """Counted apart, so that asking for links locks nobody out of signing in."""
    try:
        count_attempt(f"reset {who.casefold()}"[:100], f"reset {address}"[:64])
    except ValidationError:
        raise ValidationError(
            _("Too many requests. Try again in %(minutes)d minutes.") % {"minutes": MINUTES}
        ) from None


def forgive(name: str) -> None:
    FailedSignIn.objects.filter(name=name).delete()


def forgive_address(address: str) -> None:
    FailedSignIn.objects.filter(address=address).delete()
