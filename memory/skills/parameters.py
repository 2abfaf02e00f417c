"""A parameter's type says which spans of a goal can fill it, and what value they give."""

import re
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

QUOTED = r""""[^"]{1,500}"|'[^']{1,500}'|“[^”]{1,500}”"""
# Without quotes, text stops short of anything that may start another clause.
CLAUSE = (
    r"[,;:!?。、\"“”]|\. |然后|并且|但|如果|不要"
    r"|\b(?:and|but|or|then|if|unless|except|without|not|only|when|after|before)\b"
)
PATTERNS = {
    "text": rf"{QUOTED}|(?:(?!{CLAUSE}).){{1,60}}?",
    "word": r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}",
    "email": r"[A-Za-z0-9_][A-Za-z0-9_.+'-]{0,63}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,8}",
    "integer": r"-?[0-9]{1,18}",
    "number": r"-?[0-9]{1,15}(?:\.[0-9]{1,15})?",
    "date": r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
}


class Parameter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    type: Literal["text", "word", "email", "integer", "number", "date"] = "text"
    choices: list[str] = []
    default: Any = None

    @property
    def pattern(self) -> str:
        return "|".join(map(re.escape, self.choices)) or PATTERNS[self.type]

    def read(self, span: str) -> Any:
        """The value of a span that fits the pattern. Raises ValueError if it has none, like 30 February."""
        if self.choices:
            return self.check({choice.casefold(): choice for choice in self.choices}.get(span.casefold()))
        return self.check(span[1:-1] if re.fullmatch(QUOTED, span) else span.strip())

    def check(self, value: Any) -> Any:
        """The value in this parameter's type. Raises ValueError if it does not fit."""
        if self.choices and value not in self.choices:
            raise ValueError(f"must be one of: {', '.join(self.choices)}")
        pattern = "(?s).*" if self.type == "text" else PATTERNS[self.type]
        if not isinstance(value, str | int | float) or not re.fullmatch(pattern, str(value)):
            raise ValueError(f"is not a valid {self.type}")
        match self.type:
            case "integer":
                return int(value)
            case "number":
                return float(value)
            case "date":
                return date.fromisoformat(str(value)).isoformat()
        return str(value)
