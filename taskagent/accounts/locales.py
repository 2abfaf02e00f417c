"""The language and time zone in which someone reads the pages."""

from functools import cache
from zoneinfo import available_timezones

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from taskagent.accounts.models import Account


@cache
def zones() -> frozenset[str]:
    """Without the two names that a system may have and no browser knows."""
    return frozenset(available_timezones() - {"Factory", "localtime"})


def set_locale(account: Account, language: str, zone: str) -> None:
    """Either may be blank, to follow the browser."""
    if language and language not in dict(settings.LANGUAGES):
        raise ValidationError({"language": _("The pages are not available in that language.")})
    if zone and zone not in zones():
        raise ValidationError({"zone": _("There is no time zone of that name. Names look like Europe/Berlin.")})
    account.language, account.zone = language, zone
    account.save(update_fields=["language", "zone"])


def note_browser_language(account: Account, language: str) -> None:
    if account.browser_language != language:
        account.browser_language = language
        account.save(update_fields=["browser_language"])
