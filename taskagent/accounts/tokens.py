import hashlib
import secrets

from taskagent.accounts.models import Account, Token


def digest(secret: str) -> str:
    """Secrets are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_token(account: Account) -> str:
    secret = f"ta_{secrets.token_urlsafe(32)}"
    Token.objects.create(account=account, digest=digest(secret), hint=secret[:8])
    return secret


def find_token(secret: str) -> Token | None:
    return Token.objects.select_related("account").filter(digest=digest(secret), account__is_active=True).first()
