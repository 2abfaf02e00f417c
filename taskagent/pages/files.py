"""Files that agents made or people attached, to download or look at in place. None is served as a page of ours."""

import posixpath
from collections.abc import Mapping

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from approvals.models import Revision
from taskagent.pages.access import SignedIn, for_operators
from taskagent.tasks.models import Step, Task
from taskagent.tools.folder import read_blob
from taskagent.tools.images.pictures import from_stored, image_format
from taskagent.tools.models import File

PICTURE_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WEBP": "image/webp"}


@for_operators
def task_file(request: SignedIn, pk: int, name: str) -> HttpResponse:
    return serve(name, read_blob(get_object_or_404(File, task=pk, name=name).blob_id))


@for_operators
def attachment(request: SignedIn, pk: int, name: str) -> HttpResponse:
    """A file as it was handed over, whatever the agent has since written under its name."""
    return _serve_one_of(get_object_or_404(Task, pk=pk).attachments, name)


@for_operators
def pinned_file(request: SignedIn, pk: int, name: str) -> HttpResponse:
    """A file as it was when the revision was made."""
    return _serve_one_of(get_object_or_404(Revision, pk=pk).files, name)


@for_operators
def previewed_picture(request: SignedIn, pk: int) -> HttpResponse:
    preview = get_object_or_404(Revision, pk=pk).preview or {}
    if preview.get("kind") != "picture":
        raise Http404
    return serve(preview["path"], read_blob(preview["sha256"]))


@for_operators
def step_image(request: SignedIn, pk: int, place: int) -> HttpResponse:
    """An image as the step's call returned it, and at the size at which a model is shown it."""
    match from_stored(get_object_or_404(Step, pk=pk).images)[place : place + 1]:
        case [picture] if picture.sha256:
            return serve(picture.name, read_blob(picture.sha256))
    raise Http404


def serve(name: str, content: bytes) -> HttpResponse:
    kind = picture_type(content)
    headers = {
        "Content-Disposition": content_disposition_header(not kind, posixpath.basename(name)),
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
    }
    return HttpResponse(content, content_type=kind or "application/octet-stream", headers=headers)


def picture_type(content: bytes) -> str | None:
    return PICTURE_TYPES.get(image_format(content) or "")


def _serve_one_of(hashes: Mapping[str, str], name: str) -> HttpResponse:
    if name not in hashes:
        raise Http404
    return serve(name, read_blob(hashes[name]))
