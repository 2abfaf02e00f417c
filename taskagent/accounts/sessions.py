from taskagent import live
from taskagent.accounts.models import Account

SIGNED_OUT = "signed-out"


def account_group(account_id: int) -> str:
    return f"account-{account_id}"


def end_sessions(account: Account) -> None:
    """Also closes their sockets, and ends the links that would start another session."""
    account.session_epoch += 1
    account.save(update_fields=["session_epoch"])
    account.links.all().delete()
    live.push(SIGNED_OUT, group=account_group(account.pk))
