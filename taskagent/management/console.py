"""Reading the files that commands are given, and laying out what they print."""

from collections.abc import Sequence
from pathlib import Path

from django.core.management import CommandError


def read_file(file: Path, limit: int) -> bytes:
    """A byte past the limit is enough for the importer to refuse it."""
    try:
        with file.open("rb") as stream:
            return stream.read(limit + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error}") from None


def read_files(files: Sequence[Path], limit: int) -> list[tuple[str, bytes]]:
    return [(str(file), read_file(file, limit)) for file in files]


def in_columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
