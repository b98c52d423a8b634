"""Uploaded files."""

from pydantic import Field
from starlette.datastructures import UploadFile
from starlette.responses import Response

from router.server import views
from router.server.calls import Call, Query, Routes
from router.server.file_bodies import Upload
from router.server.parsing import Id, parse
from router.server.refusals import RequestError
from router.server.views import Json
from threads.hosting import files, stored

_DOWNLOAD = {"content-disposition": "attachment", "x-content-type-options": "nosniff"}

routes = Routes()
routes.gets("/files/{id}", stored.files, views.file)
routes.deletes("/files/{id}", stored.files, "file", files.delete)


class FileQuery(Query):
    limit: int = Field(10_000, ge=1, le=10_000)
    purpose: Id | None = None


@routes.on("GET", "/files")
async def list_files(call: Call) -> Json:
    query = call.query(FileQuery)
    only = {"purpose": query.purpose}
    page = await call.read(lambda tx: stored.files.page(tx, query.paging, only))
    return views.listing(page, views.file)


@routes.on("POST", "/files")
async def upload_file(call: Call) -> Json:
    async with call.request.form(max_files=1, max_fields=16) as form:
        if not isinstance(upload := form.get("file"), UploadFile):
            message = "Missing required parameter: 'file'. Send it as multipart/form-data."
            raise RequestError(message, "file", "missing_required_parameter")
        settings, data = parse(Upload, dict(form)), await upload.read()
    name = upload.filename or "upload"
    file = await call.api.library.add(name, data, settings.purpose, settings.seconds)
    return views.file(file)


@routes.on("GET", "/files/{id}/content")
async def download_file(call: Call, id: str) -> Response:
    data = await call.read(lambda tx: files.content(tx, id))
    return Response(data, headers=_DOWNLOAD, media_type="application/octet-stream")
