"""Files that people hand over. An upload is stored at once, and a signed ticket stands for it until its task starts."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from django.core import signing
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext as _

from taskagent.tools.errors import ToolError
from taskagent.tools.folder import check_size, clean_name, renew_blobs, store_blob

TICKET_LIFE = timedelta(days=7)


def upload(file: "UploadedFile[bytes]") -> str:
    try:
        name = clean_name(file.name or "")
    except ToolError as error:
        raise ValidationError(str(error)) from None
    try:
        check_size(name, file.size or 0)
    except ToolError as error:
        raise ValidationError(str(error), code="too_large") from None
    return tickets_for({name: store_blob(file.read())})[name]


def tickets_for(attachments: Mapping[str, str]) -> dict[str, str]:
    if attachments:
        renew_blobs(attachments.values())
    return {name: signing.dumps([name, sha256], salt=__name__) for name, sha256 in attachments.items()}


def redeem(tickets: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each file, by name."""
    try:
        files = {tuple(signing.loads(ticket, salt=__name__, max_age=TICKET_LIFE)): None for ticket in tickets}
    except signing.SignatureExpired:
        raise ValidationError(_("An attachment was uploaded too long ago. Upload it again.")) from None
    except signing.BadSignature:
        raise ValidationError(_("An attachment is not one that was uploaded here. Upload it again.")) from None
    attachments: dict[str, str] = {}
    for name, sha256 in files:
        attachments[_free_name(name, attachments)] = sha256
    return attachments


def _free_name(name: str, taken: Mapping[str, str]) -> str:
    """Two files of one name are both kept."""
    stem, dot, suffix = name.rpartition(".") if "." in name else (name, "", "")
    names = [name, *(f"{stem[:200]} ({number}){dot}{suffix[:40]}" for number in range(2, len(taken) + 2))]
    return next(candidate for candidate in names if candidate not in taken)
