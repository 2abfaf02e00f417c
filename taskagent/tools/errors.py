class ToolError(Exception):
    """The call failed, and would fail again. The message is for the model and for people."""


class PassingFault(ToolError):
    """The call did nothing, and may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NoAnswer(ToolError):
    """The call was made and no answer came, so it may have taken effect."""
