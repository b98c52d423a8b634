"""Makes pictures with the Images API, at OpenAI or any compatible server."""

import asyncio
import base64
import io
import os
import re
from collections.abc import Mapping
from typing import Literal

from PIL import Image
from pydantic import BaseModel

from analysts.documents.limits import MAX_PIXELS
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import tool
from analysts.tools.files import free_name, named
from analysts.tools.output import clip
from threads.attempts import retried
from threads.errors import InputError, ServiceError
from threads.providers import faults
from threads.providers.endpoint import OPENAI_URL, Endpoint

DEFAULT_MODEL = "gpt-image-2.6-flare"
DEFAULT_MOST = 8
LONGEST_PROMPT = 32_000
_SIZES = {"square": "1024x1024", "wide": "1536x1024", "tall": "1024x1536"}
_ORDERED = "image:"


class _Picture(BaseModel):
    b64_json: str | None = None
    url: str | None = None
    revised_prompt: str | None = None


class _Reply(BaseModel):
    data: list[_Picture] | None = None


def _endpoint() -> Endpoint:
    """A server of its own gets only its own key."""
    if os.environ.get("IMAGES_BASE_URL", "").strip():
        return Endpoint.read("IMAGES_BASE_URL", "IMAGES_API_KEY")
    return Endpoint.openai()


def _most(settings: Mapping[str, str]) -> int:
    if not re.fullmatch(r"[1-9][0-9]?", most := settings.get("max_images", str(DEFAULT_MOST))):
        raise InputError("The setting `max_images` must be a number from 1 to 99.")
    return int(most)


def _check(settings: Mapping[str, str]) -> None:
    endpoint = _endpoint()
    endpoint.check()
    if endpoint.address == OPENAI_URL and not endpoint.authorization:
        raise InputError(
            f"generate_image needs an image model. Set {endpoint.key_setting}, or set "
            "IMAGES_BASE_URL to a compatible server and name its model with --set image_model=NAME."
        )
    if not re.fullmatch(r"auto|[0-9]{2,4}x[0-9]{2,4}", settings.get("image_size", "auto")):
        raise InputError("The setting `image_size` must be like 512x512, or `auto`.")
    _most(settings)


@tool(check=_check)
async def generate_image(
    context: ToolContext,
    prompt: str,
    title: str = "",
    shape: Literal["square", "wide", "tall"] = "square",
) -> str:
    """Make a picture from a description, and save it as a PNG file in /mnt/data.

    Args:
        prompt: The whole description: subject, setting, style and colours.
        title: Two or three words, which name the file.
    """
    if not 0 < len(prompt.strip()) <= LONGEST_PROMPT:
        raise ToolError(f"A prompt must have 1 to {LONGEST_PROMPT:,} characters.")
    name = await _order(context, title)
    try:
        picture = await retried(lambda: _request(prompt, _SIZES[shape], context.settings))
    except ServiceError as error:
        await context.state.set(_ORDERED + context.call_id, None)
        raise ToolError(str(error).replace("--model", "--set image_model")) from None
    data, (width, height) = await asyncio.to_thread(_as_png, picture)
    context.files.write(name, data)
    revised = picture.revised_prompt and f"\nIt was drawn as: {picture.revised_prompt}"
    return clip(f"Saved /mnt/data/{name}, {width} by {height} pixels.{revised or ''}")


async def _order(context: ToolContext, title: str) -> str:
    """Count this picture and take its name first, since calls may run at the same time."""
    state, own = context.state, _ORDERED + context.call_id
    others = (key for key in state.names() if key.startswith(_ORDERED) and key != own)
    taken = [name for name in map(state.get, others) if name]
    if len(taken) >= (most := _most(context.settings)):
        raise ToolError(f"This case has had its {most} pictures. The setting max_images adds more.")
    name = free_name(named("picture", title, ".png"), [*taken, *context.files.names()])
    await state.set(own, name)
    return name


async def _request(prompt: str, size: str, settings: Mapping[str, str]) -> _Picture:
    endpoint, model = _endpoint(), settings.get("image_model", DEFAULT_MODEL)
    body = {"model": model, "prompt": prompt, "n": 1, "size": settings.get("image_size", size)}
    if quality := settings.get("image_quality"):
        body["quality"] = quality
    # OpenAI's models always send the bytes, and refuse to be asked. Others may send a link.
    if "gpt-image" not in model:
        body["response_format"] = "b64_json"
    try:
        async with endpoint.client() as client:
            raw = await client.post("/images/generations", body=body, cast_to=bytes)
        return (_Reply.model_validate_json(raw).data or [_Picture()])[0]
    except faults.service_errors() as error:
        raise faults.service_error(error, endpoint) from None


def _as_png(picture: _Picture) -> tuple[bytes, tuple[int, int]]:
    """A PNG is kept as it came, with whatever says how it was made."""
    encoded = picture.b64_json or picture.url or ""
    if not (picture.b64_json or encoded.startswith("data:")):
        sent = "a link, which is not followed" if encoded else "no picture"
        raise ToolError(f"The image server sent {sent}. It must send the picture as `b64_json`.")
    try:
        data = base64.b64decode(encoded.rpartition(",")[2])
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError
            image.load()
            if image.format != "PNG":
                converted = io.BytesIO()
                mode = "RGBA" if image.has_transparency_data else "RGB"
                image.convert(mode).save(converted, "PNG")
                data = converted.getvalue()
            return data, image.size
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise ToolError("The image server sent no whole PNG, JPEG or WebP picture.") from None
