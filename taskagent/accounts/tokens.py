import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from taskagent.accounts.changes import change_by, in_turn, note
from taskagent.accounts.models import Account, Role, Token
from taskagent.accounts.names import add_account
from taskagent.accounts.people import check_active, require_admin, require_operator
from taskagent.compiled import compiled

USE_NOTED_EVERY = timedelta(minutes=5)


def digest(secret: str) -> str:
    """Secrets are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def make_personal_token(by: Account, label: str) -> str:
    """Not even an admin can make one for someone else, since it could vote in their name."""
    with change_by(by, require_operator):
        return issue_token(by, label)


def make_agent_token(by: Account, label: str, name: str, owner: Account | None, *, observe_only: bool = False) -> str:
    """Makes the agent's account too, if it is new."""
    with change_by(by, require_operator if owner == by and not observe_only else require_admin):
        if owner and not Account.objects.operators().filter(pk=owner.pk).exists():
            raise ValidationError({"owner": _("The owner must be an active person.")})
        agent = Account.objects.filter(name=name, role=Role.AGENT).first()
        agent = agent or add_account(name, Role.AGENT, keeper=owner)
        if agent.keeper != by and not by.is_admin:
            raise ValidationError({"name": _("This agent is not yours. Choose another name, or ask an admin.")})
        check_active(agent)
        return issue_token(agent, label, owner, observe_only=observe_only)


def set_observe_only(by: Account, token: Token, *, observe_only: bool) -> None:
    with change_by(by, require_admin):
        token.observe_only = observe_only
        if Token.objects.filter(pk=token.pk, observe_only=not observe_only).update(observe_only=observe_only):
            _note("token.changed", token)


def revoke_token(by: Account, token: Token) -> None:
    with change_by(by, require_operator):
        if token.requester != by and not by.is_admin:
            raise PermissionDenied(_("Only admins can revoke other people's tokens."))
        end_token(token)


def end_token(token: Token) -> None:
    _note("token.revoked", token)
    token.delete()


def tokens_managed_by(account: Account) -> QuerySet[Token]:
    tokens = Token.objects.select_related("account", "owner").order_by("-pk")
    return tokens if account.is_admin else tokens.filter(Q(account=account) | Q(owner=account))


def issue_token(account: Account, label: str = "", owner: Account | None = None, *, observe_only: bool = False) -> str:
    secret = f"ta_{secrets.token_urlsafe(32)}"
    token = Token(
        account=account, owner=owner, label=label, digest=digest(secret), hint=secret[:8], observe_only=observe_only
    )
    token.clean_fields()
    with in_turn():
        token.save()
        _note("token.issued", token)
        if account.keeper not in (None, owner):  # the agent will now have tasks that are not its keeper's
            account.keeper = None
            account.save(update_fields=["keeper"])
    return secret


def find_token(secret: str) -> Token | None:
    """Also notes that the token was used."""
    token = next(iter(_usable(digest(secret))), None)
    now = timezone.now()
    if token and (not token.last_used_at or now - token.last_used_at > USE_NOTED_EVERY):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


@compiled
def _usable(hashed: str) -> QuerySet[Token]:
    return Token.objects.filter(digest=hashed, account__is_active=True).select_related("account", "owner")


def _note(kind: str, token: Token) -> None:
    mode = {"observe_only": token.observe_only} if token.observe_only or kind == "token.changed" else {}
    note(kind, token.account, id=token.pk, label=token.label, owner=token.requester.name, **mode)
