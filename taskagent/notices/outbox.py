"""Notices wait here until they are sent. One may arrive twice, if a process dies just after sending it."""

import logging
from datetime import timedelta
from typing import Any

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from approvals.models import Action
from approvals.values import storable
from taskagent.accounts.models import Account
from taskagent.notices import mail, slack, webhook
from taskagent.notices.models import Channel, Notice, Subscription
from taskagent.tools.errors import NoAnswer, PassingFault, ToolError
from taskagent.tools.log_filter import without_credentials

BACK_OFF = [timedelta(seconds=seconds) for seconds in (30, 120, 600, 3600, 4 * 3600, 12 * 3600)]
CLAIMED_FOR = timedelta(minutes=5)  # longer than any attempt, after which its sender is taken for dead
KEPT_FOR = timedelta(days=30)
SENDERS = {Channel.EMAIL: mail.send, Channel.SLACK: slack.send, Channel.WEBHOOK: webhook.send}
logger = logging.getLogger(__name__)


def queue(account: Account, type: Notice.Type, data: dict[str, Any]) -> None:
    if channels := channels_of(account):
        account.notices.filter(created_at__lt=timezone.now() - KEPT_FOR, send_at=None).delete()
        Notice.objects.bulk_create(Notice(account=account, channel=one, type=type, data=data) for one in channels)


def channels_of(account: Account) -> list[str]:
    hooked = [hook.channel for hook in account.webhooks.all()]
    return [Channel.EMAIL, *hooked] if Subscription.of(account).by_email and not mail.obstacle(account) else hooked


def deliver(notice_id: int) -> None:
    notice = Notice.objects.select_related("account").filter(pk=notice_id).first()
    if not notice or not _claim(notice):
        return
    if not _is_needed(notice):
        _settle(notice, status=Notice.Status.DROPPED)
    elif notice.attempts > len(BACK_OFF) + 1:
        _settle(notice, status=Notice.Status.FAILED, error=_("The last attempt was interrupted."))
    else:
        attempt(notice)


def attempt(notice: Notice) -> None:
    """Sends a notice that the caller holds, outside any transaction."""
    try:
        with translation.override(notice.account.notice_language):
            SENDERS[Channel(notice.channel)](notice)
    except ToolError as error:
        _fail(notice, str(error), may_pass=isinstance(error, PassingFault | NoAnswer))
    except Exception:
        logger.exception("Sending %s failed", notice)
        _fail(notice, _("Something unexpected went wrong. The server's log has the details."), may_pass=True)
    else:
        _settle(notice, status=Notice.Status.SENT, error="")


def _claim(notice: Notice) -> bool:
    """True for exactly one of the workers that were woken for this attempt."""
    now = timezone.now()
    due = Notice.objects.filter(pk=notice.pk, attempts=notice.attempts, send_at__lte=now)
    notice.attempts += 1
    return bool(due.update(attempts=notice.attempts, send_at=now + CLAIMED_FOR))


def _is_needed(notice: Notice) -> bool:
    if not notice.account.is_operator or notice.channel not in channels_of(notice.account):
        return False
    pending = Action.objects.filter(pk__in=notice.data.get("action_ids", []), status=Action.Status.PENDING)
    return notice.type != Notice.Type.PENDING or pending.exists()


def _fail(notice: Notice, error: str, *, may_pass: bool) -> None:
    error = storable(without_credentials(error))[:500]
    if may_pass and notice.attempts <= len(BACK_OFF) and notice.type != Notice.Type.TEST:
        _settle(notice, error=error, send_at=timezone.now() + BACK_OFF[notice.attempts - 1])
    else:
        _settle(notice, error=error, status=Notice.Status.FAILED)


def _settle(notice: Notice, **outcome: Any) -> None:
    Notice.objects.filter(pk=notice.pk, attempts=notice.attempts).update(**{"send_at": None} | outcome)
