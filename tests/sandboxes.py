"""For tests that run code or make pictures."""

import base64
import io
import os

import httpx
import pytest
from PIL import Image

from analysts.tools.sandbox import bubblewrap

IMAGES = "https://api.openai.com/v1/images/generations"


def choose(sandbox, monkeypatch):
    """Skips where it cannot run, except in CI, which must test both."""
    if sandbox == "monty":
        pytest.importorskip("pydantic_monty")
    elif (why := bubblewrap.obstacle()) and not os.environ.get("ROUTEDESK_TEST_BUBBLEWRAP"):
        pytest.skip(f"bubblewrap cannot be used: {why}")
    monkeypatch.setenv("ROUTEDESK_SANDBOX", sandbox)
    return sandbox


def picture(width, height, format="PNG"):
    """White, with a red top left corner."""
    image = Image.new("RGB", (width, height), "white")
    image.putpixel((0, 0), (255, 0, 0))
    image.save(buffer := io.BytesIO(), format)
    return buffer.getvalue()


def drawn(data):
    """The Images API's answer."""
    sent = [{"b64_json": base64.b64encode(data).decode()}]
    return httpx.Response(200, json={"created": 1, "data": sent})
