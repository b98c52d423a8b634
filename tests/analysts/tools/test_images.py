"""`generate_image` on a mock of the Images API, held to the `openai` SDK's own types."""

import asyncio
import io
import json

import httpx
import pytest
from openai.types import ImageModel, ImagesResponse
from openai.types.image_generate_params import ImageGenerateParamsNonStreaming as Request
from PIL import Image
from pydantic import TypeAdapter

from analysts.tools.catalog import built_in
from analysts.tools.context import ToolError
from tests.sandboxes import IMAGES, drawn, picture
from threads.errors import InputError

KEY = "sk-test-0123456789"


@pytest.fixture
def openai(httpx2_mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return httpx2_mock.post(IMAGES).mock(side_effect=lambda request: drawn(picture(6, 4)))


async def test_the_request_fits_the_api_and_the_picture_joins_the_case(openai, call, context):
    ImagesResponse.model_validate(drawn(b"").json())
    given = {"settings": {"image_quality": "low"}}
    told = await call("generate_image", given, prompt="A fox.", title="../Red Fox", shape="wide")
    assert told == "Saved /mnt/data/picture-red-fox.png, 6 by 4 pixels."
    assert await context.files.read("picture-red-fox.png") == picture(6, 4)
    request = openai.calls.last.request
    body = json.loads(request.content)
    assert TypeAdapter(Request).validate_python(body) == body
    TypeAdapter(ImageModel).validate_python(body.pop("model"))
    assert body == {"prompt": "A fox.", "n": 1, "size": "1536x1024", "quality": "low"}
    assert request.headers["authorization"] == f"Bearer {KEY}"


async def test_another_server_gets_its_own_key_and_is_asked_for_bytes(
    httpx2_mock, monkeypatch, call, context
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("IMAGES_BASE_URL", "https://pictures.example/v1")
    server = httpx2_mock.post("https://pictures.example/v1/images/generations")
    server.mock(return_value=drawn(picture(8, 8, "JPEG")))
    settings = {"image_model": "small", "image_size": "512x512"}
    await call("generate_image", {"settings": settings}, prompt="A fox.")
    body = json.loads(server.calls.last.request.content)
    assert [body[k] for k in ("model", "size", "response_format")] == [
        "small",
        "512x512",
        "b64_json",
    ]
    assert KEY not in str(server.calls.last.request.headers.raw)
    assert Image.open(io.BytesIO(await context.files.read("picture.png"))).format == "PNG"


async def test_a_passing_fault_is_retried(openai, call):
    openai.mock(side_effect=[httpx.Response(503), httpx.Response(429), drawn(picture(2, 2))])
    assert "2 by 2" in await call("generate_image", prompt="A fox.")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (httpx.Response(401, json={"error": {"message": f"Bad key {KEY}"}}), "OPENAI_API_KEY"),
        (httpx.Response(400, json={"error": {"message": "Rejected as unsafe."}}), "as unsafe"),
        (httpx.Response(404, json={"error": {"code": "model_not_found"}}), "--set image_model"),
        (httpx.Response(200, json={"data": []}), "no picture"),
        (httpx.Response(200, json={"data": [{"url": "https://x.example/a"}]}), "not followed"),
        (httpx.Response(200, text="<html>"), "unreadable"),
        (drawn(picture(64, 64)[:-40]), "no whole"),
        (drawn(b"<svg></svg>"), "no whole"),
    ],
)
async def test_anything_but_a_whole_picture_is_an_error(openai, call, context, reply, told):
    openai.mock(side_effect=lambda request: reply)
    with pytest.raises(ToolError, match=told) as raised:
        await call("generate_image", prompt="A fox.")
    assert KEY not in str(raised.value) and not context.files.names()


async def test_pictures_made_at_once_get_their_own_names_up_to_the_cases_limit(
    openai, call, context
):
    given = [{"settings": {"max_images": "2"}, "call_id": id} for id in "abc"]
    calls = (call("generate_image", each, prompt="A fox.") for each in given)
    *_, third = await asyncio.gather(*calls, return_exceptions=True)
    assert sorted(context.files.names()) == ["picture-2.png", "picture.png"]
    assert "has had its 2 pictures" in str(third) and openai.call_count == 2


def test_a_missing_key_or_a_bad_setting_is_found_before_any_call(monkeypatch):
    check = built_in("generate_image").check
    with pytest.raises(InputError, match="Set OPENAI_API_KEY"):
        check({})
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for name in ("image_size", "max_images"):
        with pytest.raises(InputError, match=name):
            check({name: "big"})
