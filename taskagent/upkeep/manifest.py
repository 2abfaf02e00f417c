"""What a backup says about itself."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from taskagent.upkeep.schema import Migration

NAME = "manifest.json"
FORMAT = 1


class Member(BaseModel):
    """One file in the archive."""

    name: str
    size: int = Field(ge=0)
    sha256: str


class Table(BaseModel):
    """Its content has a JSON array on each line."""

    columns: list[str]
    rows: int
    last_id: int | None
    content: Member


class Entry(BaseModel):
    """A file in the data folder, or a folder if it has no content."""

    path: str  # percent-encoded, as a file's name need not be text
    mode: int = Field(ge=0, le=0o777)
    modified: float = Field(gt=-1e11, lt=1e11)
    content: Member | None


class Label(BaseModel):
    """The part that no later format will change."""

    product: Literal["taskagent"]
    format: int
    release: str


class Manifest(Label):
    taken_at: datetime
    workspace: str
    migrations: list[Migration]
    tables: dict[str, Table]
    entries: list[Entry]
    key: Member
    left_out: list[str]

    @property
    def files(self) -> list[Member]:
        return [entry.content for entry in self.entries if entry.content]

    @property
    def members(self) -> list[Member]:
        return [self.key, *(table.content for table in self.tables.values()), *self.files]

    @property
    def summary(self) -> str:
        rows = sum(table.rows for table in self.tables.values())
        return f"the secret key, rows: {rows:,}, files: {len(self.files):,}"
