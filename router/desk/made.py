"""The files that a case's tools made: each as a download, and a picture as a fresh copy."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import Response

from router.desk.visit import Visit
from router.export.made import OPAQUE, attachment, preview


async def download(visit: Visit) -> Response:
    name = visit.path["name"]
    data = await visit.cases.read_async(visit.path["case"], name)
    return Response(data, 200, attachment(name), OPAQUE)


async def picture(visit: Visit) -> Response:
    data = await visit.cases.read_async(visit.path["case"], visit.path["name"])
    if not (shown := await asyncio.to_thread(preview, data)):
        raise HTTPException(404, "This file is no picture that can be shown.")
    return Response(shown, media_type="image/png")
