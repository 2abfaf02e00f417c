from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Role(models.TextChoices):
    AGENT = "agent", _("Agent")
    OPERATOR = "operator", _("Operator")
    ADMIN = "admin", _("Admin")


class Account(AbstractBaseUser):
    """A person, or an outside agent. Agents have tokens only, and cannot sign in."""

    name = models.CharField(_("name"), max_length=100, unique=True, validators=[UnicodeUsernameValidator()])
    email = models.EmailField(_("email"), blank=True)
    role = models.CharField(_("role"), max_length=8, choices=Role, default=Role.OPERATOR)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = BaseUserManager["Account"]()

    USERNAME_FIELD = "name"

    class Meta:
        ordering = ["name"]

    @property
    def is_operator(self) -> bool:
        return self.is_active and self.role in (Role.OPERATOR, Role.ADMIN)

    @property
    def is_admin(self) -> bool:
        return self.is_active and self.role == Role.ADMIN


class Token(models.Model):
    """An API token. Only its hash is kept."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12, help_text="The first characters, to tell tokens apart.")
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.hint}…"


class Link(models.Model):
    """A link that signs someone in once. Only its hash is kept."""

    account = models.ForeignKey(Account, models.CASCADE, related_name="links")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.account}"


class FailedSignIn(models.Model):
    name = models.CharField(max_length=100)
    address = models.CharField(max_length=64)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"{self.name} from {self.address}"
