"""A backup's container: a zip file whose manifest has a checksum of every member."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import pydantic
from django.core.exceptions import ValidationError

from taskagent.upkeep import schema
from taskagent.upkeep.manifest import FORMAT, NAME, Label, Manifest, Member

MAX_MANIFEST_BYTES = 256 * 2**20  # about a million files
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


@dataclass(frozen=True)
class Writer:
    zip: ZipFile

    def add(self, name: str, chunks: Iterable[bytes]) -> Member:
        digest, size = hashlib.sha256(), 0
        with self.zip.open(name, "w", force_zip64=True) as member:
            for chunk in chunks:
                digest.update(chunk)
                size += member.write(chunk)
        return Member(name=name, size=size, sha256=digest.hexdigest())

    def finish(self, manifest: Manifest) -> None:
        if self.add(NAME, [manifest.model_dump_json().encode()]).size > MAX_MANIFEST_BYTES:
            raise ValidationError("The data folder has too many files for one backup.")


@dataclass(frozen=True)
class Reader:
    path: Path
    zip: ZipFile
    manifest: Manifest

    def open(self, member: Member) -> IO[bytes]:
        return self.zip.open(member.name)

    def verify(self) -> None:
        for member in self.manifest.members:
            try:
                is_intact = self.zip.getinfo(member.name).file_size == member.size and self._matches(member)
            except DAMAGE:
                is_intact = False
            if not is_intact:
                raise self.damaged(f"{member.name!r} is missing or does not match its checksum")

    def damaged(self, how: str) -> ValidationError:
        return ValidationError(f"{self.path} is damaged: {how}.")

    def _matches(self, member: Member) -> bool:
        digest = hashlib.sha256()
        with self.open(member) as content:
            while chunk := content.read(2**20):
                digest.update(chunk)
        return digest.hexdigest() == member.sha256


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears whole or not at all, and only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".taskagent-", suffix=".draft")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield Writer(archive)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    with _open(path) as archive:
        yield Reader(path, archive, _read_manifest(path, archive))


def _open(path: Path) -> ZipFile:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise ValidationError(f"Cannot read {path}: {error.strerror}.") from None
    if start != b"PK\x03\x04":
        raise _foreign(path)
    try:
        return ZipFile(path)
    except DAMAGE:
        raise ValidationError(f"{path} is cut short or damaged. Copy it again from where it was made.") from None


def _read_manifest(path: Path, archive: ZipFile) -> Manifest:
    if NAME not in archive.namelist() or archive.getinfo(NAME).file_size > MAX_MANIFEST_BYTES:
        raise _foreign(path)
    try:
        with archive.open(NAME) as member:
            text = member.read(MAX_MANIFEST_BYTES)
        label = _read_label(path, text)
        if label.format <= FORMAT and not schema.unknown((manifest := Manifest.model_validate_json(text)).migrations):
            return manifest
    except DAMAGE:
        raise ValidationError(f"{path} is damaged: its manifest cannot be read.") from None
    raise ValidationError(
        f"{path} is from a newer release of taskagent, {label.release!r}. Install that to restore it."
    )


def _read_label(path: Path, text: bytes) -> Label:
    try:
        return Label.model_validate_json(text)
    except pydantic.ValidationError:
        raise _foreign(path) from None


def _foreign(path: Path) -> ValidationError:
    return ValidationError(f"{path} is not a taskagent backup.")
