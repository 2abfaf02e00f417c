class InvalidTeam(Exception):
    """The source is not a team that could run. The message names the line."""


class BrokenContract(Exception):
    """A reply is not what was asked for. The message goes back to its author."""

    @property
    def reason(self) -> str:
        return str(self)


class Cycle(ValueError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"these wait for each other, so none can start: {' → '.join(names)}.")
        self.names = names
