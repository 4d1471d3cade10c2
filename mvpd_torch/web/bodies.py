"""Forms and uploads, within limits, and in memory alone."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from starlette.formparsers import MultiPartException, MultiPartParser

from mvpd_torch.audio.decoding.limits import MAX_BYTES

MAX_FILES = 32
MAX_FORM_BYTES = 20_000
MAX_UPLOAD_BYTES = MAX_BYTES + 100_000  # with room for the parts' headers


@dataclass(frozen=True)
class Upload:
    files: list[tuple[str, bytes]]  # the name and content of each part called `files`
    fields: dict[str, str]


class _InMemory(MultiPartParser):
    spool_max_size = MAX_UPLOAD_BYTES  # a larger part would go to a temporary file


async def _limited(request: Request, limit: int, message: str) -> AsyncGenerator[bytes]:
    size = 0
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, message)
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise HTTPException(413, message)
        yield chunk


async def _form(request: Request) -> dict[str, str]:
    body = b"".join([chunk async for chunk in _limited(request, MAX_FORM_BYTES, "the form is too long")])
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


async def _upload(request: Request) -> Upload:
    usage = f"send 1 to {MAX_FILES} recordings as multipart/form-data, each in a part called files"
    if not request.headers.get("content-type", "").casefold().startswith("multipart/form-data"):
        raise HTTPException(422, usage)
    too_large = f"too large: the limit is {MAX_BYTES // 10**6} MB; cut out the vowel"
    parser = _InMemory(
        request.headers, _limited(request, MAX_UPLOAD_BYTES, too_large), max_files=MAX_FILES, max_fields=10
    )
    try:
        form = await parser.parse()
    except MultiPartException:
        raise HTTPException(422, usage) from None
    files = [(part.filename or "", await part.read()) for part in form.getlist("files") if not isinstance(part, str)]
    await form.close()
    if not files:
        raise HTTPException(422, usage)
    return Upload(files, {name: value for name, value in form.items() if isinstance(value, str)})


Typed = Annotated[dict[str, str], Depends(_form)]
Uploaded = Annotated[Upload, Depends(_upload)]
