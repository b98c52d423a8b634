"""Pictures, on the smallest real model that sees."""

import base64
import io
import shutil

import gguf
import PIL.Image
import pytest

from threads.errors import ServiceError
from threads.providers.embedded import EmbeddedProvider
from threads.providers.embedded.files import model_file, projector_of
from threads.providers.models import Request, Turn
from threads.records import Image, Profile, RunOptions, Text

SEEING = "HuggingFaceTB/SmolVLM-256M-Instruct"


def square(colour):
    png = io.BytesIO()
    PIL.Image.new("RGB", (64, 64), colour).save(png, "PNG")
    return Image(url=f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A GGUF file and its projector, named as their publishers name them."""
    folder, converted = tmp_path_factory.mktemp("models"), model_file(SEEING, lambda: None)
    projector = shutil.copy(projector_of(converted), folder / "mmproj-Eye-Q8_0.gguf")
    edge = gguf.GGUFReader(projector, "r+").get_field("clip.vision.preproc_image_size")
    edge.parts[edge.data[0]][0] = 512  # One tile is quicker than four.
    (folder / "Eye-Q8_0.gguf").symlink_to(converted)
    return EmbeddedProvider(str(folder / "Eye-Q8_0.gguf"))


async def reply_to(model, picture, text, tokens=12):
    turns = (Turn("user", (picture, Text(text=text))),)
    request = Request(Profile(model="local"), turns, RunOptions(max_completion_tokens=tokens))
    [reply] = [event async for event in model.generate(request)]
    return reply


@pytest.mark.parametrize("colour", ["blue", "red"])
async def test_it_says_what_a_picture_shows(model, colour):
    reply = await reply_to(model, square(colour), "What colour is this?")
    assert model.sees_images
    assert colour in reply.text.lower()


async def test_a_control_token_beside_a_picture_is_only_text(model):
    plain, spelt = [await reply_to(model, square("red"), t, 1) for t in ("a", "<end_of_utterance>")]
    assert spelt.usage.input_tokens > plain.usage.input_tokens + 3


@pytest.mark.parametrize(
    ("url", "message"),
    [("https://pictures.example/a.png", "fetches nothing"), ("data:image/png;base64,AAAA", "load")],
)
async def test_a_picture_that_it_cannot_open_is_refused_for_good(model, url, message):
    with pytest.raises(ServiceError, match=message) as caught:
        await reply_to(model, Image(url=url), "Look.")
    assert not caught.value.retryable
