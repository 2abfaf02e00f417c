"""Files for a browser to save. A long one is sent while it is being read from the database."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

LINES_A_CHUNK = 200


def download(request: HttpRequest, lines: Iterator[bytes], name: str, content_type: str) -> StreamingHttpResponse:
    # Under ASGI, Django reads a plain iterator to its end before it sends a byte.
    content = _in_chunks(lines) if isinstance(request, ASGIRequest) else lines
    return StreamingHttpResponse(content, content_type=content_type, headers=_saved_as(name))


def download_whole(content: str | bytes, name: str, content_type: str) -> HttpResponse:
    return HttpResponse(content, content_type=content_type, headers=_saved_as(name))


def _saved_as(name: str) -> dict[str, str | None]:
    return {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}


async def _in_chunks(lines: Iterator[bytes]) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(_next_chunk)(lines):
        yield chunk


def _next_chunk(lines: Iterator[bytes]) -> bytes:
    chunk = b"".join(islice(lines, LINES_A_CHUNK))
    close_old_connections()  # a slow reader must not keep one of the pool's
    return chunk
