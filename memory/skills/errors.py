Place = tuple[str | int, ...]


class InvalidSkill(Exception):
    """The source is not a skill. The message names the line or the field."""


class Mistake(Exception):
    """Something wrong in one field of a definition."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


class ExpressionError(Exception):
    """An expression cannot be read, or has no value."""
