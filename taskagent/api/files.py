import posixpath

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import File, Router, Schema, UploadedFile

from taskagent.api.auth import Request
from taskagent.api.tasks import visible_task
from taskagent.downloads import download_whole
from taskagent.tasks.uploads import upload
from taskagent.tools.folder import read_blob

router = Router(tags=["files"])


class UploadOut(Schema):
    ticket: str


@router.post("/uploads", response=UploadOut)
def upload_file(request: Request, file: File[UploadedFile]) -> dict[str, str]:
    """Stores a file. Pass the ticket in a task's `attachments`."""
    return {"ticket": upload(file)}


@router.get("/tasks/{int:task_id}/files/{path:name}")
def download_file(request: Request, task_id: int, name: str) -> HttpResponse:
    file = get_object_or_404(visible_task(request, task_id).files, name=name.replace("\0", "?"))
    return download_whole(read_blob(file.blob_id), posixpath.basename(name), "application/octet-stream")
