from django.core.exceptions import ValidationError


class Conflict(ValidationError):
    """The request was well formed, but things have moved on since its sender looked."""


class NotYet(Conflict):
    """The same request may succeed later."""
