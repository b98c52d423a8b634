"""Where the embedded model comes from: files, folders, and a mock of the hub."""

import asyncio
import hashlib
import json
import struct

import httpx2
import huggingface_hub
import pytest
from huggingface_hub.utils._http import default_client_factory

from threads.errors import InputError, ServiceError
from threads.providers.embedded import EmbeddedProvider

NOT_A_MODEL = "llama.cpp could not load"


class Hub:
    """One repository. A download breaks after `breaks_at` bytes, once."""

    def __init__(self):
        self.files, self.fetched, self.breaks_at, self.damage = {}, [], None, b""

    def __call__(self, request):
        assert "agent/" not in request.headers.get("user-agent", "")
        if not self.files:
            return httpx2.Response(404)
        if "/tree/" in request.url.path:
            return httpx2.Response(200, json=[self.entry(*file) for file in self.files.items()])
        name = request.url.path.partition("/resolve/main/")[2]
        start = int(request.headers.get("range", "bytes=0-")[6:-1])
        self.fetched.append((name, start))
        return httpx2.Response(206 if start else 200, content=self.body(self.files[name][start:]))

    def entry(self, name, data):
        digest = hashlib.sha256(data).hexdigest()
        lfs = {"oid": digest, "size": len(data), "pointerSize": 1}
        return {"type": "file", "path": name, "oid": digest[:40], "size": len(data), "lfs": lfs}

    def body(self, data):
        breaks_at, self.breaks_at = self.breaks_at, None
        yield data[:breaks_at] + self.damage
        if breaks_at:
            raise httpx2.ReadError("dropped")


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTEDESK_CACHE", str(tmp_path / "cache"))
    hub = Hub()
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


async def refusal(source, kind=InputError):
    with pytest.raises(kind) as caught:
        await EmbeddedProvider(str(source)).prepare()
    return str(caught.value)


def tiny_llama():
    """The files of a one-layer model of zeros, with a window of 256 tokens."""
    shapes = {"embed_tokens": [32, 32], "norm": [32]}
    shapes |= {f"layers.0.{name}_layernorm": [32] for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": [32, 32] for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": [32, 32] for name in ("up", "gate", "down")}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * 32 ** len(shape)
        header[f"model.{name}.weight"] = {
            "dtype": "F16",
            "shape": shape,
            "data_offsets": [start, end],
        }
    config = dict.fromkeys(("hidden_size", "intermediate_size", "vocab_size"), 32)
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    config |= {"model_type": "llama", "max_position_embeddings": 256}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 1e4}
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {"a": 1, "b": 2, "ab": 3, "Ċ": 4}, "merges": [["a", "b"]]},
        "added_tokens": [{"id": 0, "content": "<|im_end|>"}],
    }
    chat = {"chat_template": "chatml", "eos_token": "<|im_end|>"}
    index = json.dumps(header).encode()
    described = {"config": config, "tokenizer": tokenizer, "tokenizer_config": chat}
    files = {f"{name}.json": json.dumps(value).encode() for name, value in described.items()}
    return files | {"model.safetensors": struct.pack("<Q", len(index)) + index + bytes(end)}


async def test_a_repository_is_fetched_once_and_only_the_gguf_file_stays(hub, tmp_path):
    hub.files = tiny_llama()
    providers = [EmbeddedProvider("acme/tiny"), EmbeddedProvider("acme/tiny")]
    await asyncio.gather(*(provider.prepare() for provider in providers))
    assert [provider.context_window for provider in providers] == [256, 256]
    assert sorted(name for name, _ in hub.fetched) == sorted(hub.files)
    [kept] = tmp_path.glob("cache/models/*/*")
    by_path = EmbeddedProvider(str(kept))
    await by_path.prepare()
    assert by_path.context_window == 256


async def test_a_folder_is_converted_and_left_as_it_was(tmp_path):
    folder = tmp_path / "my model"
    folder.mkdir()
    for name, data in tiny_llama().items():
        (folder / name).write_bytes(data)
    provider = EmbeddedProvider(str(folder))
    await provider.prepare()
    assert provider.context_window == 256
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == tiny_llama()


async def test_smollm3s_architecture_tokenizer_and_template_file_are_converted(hub):
    hub.files = tiny_llama()
    config, tokenizer = (json.loads(hub.files[f"{name}.json"]) for name in ("config", "tokenizer"))
    split = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer["pre_tokenizer"]["pretokenizers"][0] = {"type": "Split", "pattern": {"Regex": split}}
    hub.files |= {
        "config.json": json.dumps(config | {"model_type": "smollm3"}).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"eos_token": "<|im_end|>"}',
    }
    assert "no chat template" in await refusal("acme/three")
    hub.files["chat_template.jinja"] = b"chatml"
    provider = EmbeddedProvider("acme/three")
    await provider.prepare()
    assert (provider.context_window, provider.sees_images) == (256, False)


async def test_another_architecture_is_refused_before_its_weights_are_fetched(hub):
    hub.files = tiny_llama() | {"config.json": b'{"model_type": "gpt2"}'}
    assert "supported `model_type`" in await refusal("acme/other")
    assert "model.safetensors" not in dict(hub.fetched)


@pytest.mark.parametrize(
    ("suffix", "fetched"),
    [
        ("", ["m-Q4_K_M.gguf"]),
        (":q8_0", ["Q8_0/m-00001-of-00002.gguf", "Q8_0/m-00002-of-00002.gguf"]),
        (":m-F16.gguf", ["m-F16.gguf"]),
        ("/m-F16.gguf", ["m-F16.gguf"]),
    ],
)
async def test_one_quantisation_is_fetched(hub, suffix, fetched):
    names = ["m-BF16.gguf", "m-F16.gguf", "m-Q4_K_M.gguf", *fetched]
    hub.files = {name: name.encode() for name in names}
    assert NOT_A_MODEL in await refusal(f"acme/m{suffix}")
    assert [name for name, _ in hub.fetched] == fetched


@pytest.mark.parametrize(
    ("others", "fetched"),
    [
        ("mmproj-F32 mmproj-BF16 mmproj-F16", "mmproj-F16"),
        ("mmproj-Eye-4B-f16 mmproj-Eye-4B-Q8_0", "mmproj-Eye-4B-Q8_0"),
        ("Eye-4B-IQ2_XXS Eye-4B-UD-Q4_K_XL mmproj-model-f16", "mmproj-model-f16"),
        ("Eye-12B-Q8_0 Eye-12B.mmproj-Q8_0 Eye-4B.mmproj-f16", "Eye-4B.mmproj-f16"),
        ("Eye-12B-Q8_0 mmproj-F16", ""),
        ("mmproj-Other-4B-f16", ""),
    ],
)
async def test_only_the_models_own_projector_comes_with_it(hub, others, fetched):
    hub.files = {f"{name}.gguf": name.encode() for name in ["Eye-4B-Q4_K_M", *others.split()]}
    said = await refusal("acme/eye")
    assert [name[:-5] for name, _ in hub.fetched] == ["Eye-4B-Q4_K_M", *fetched.split()]
    assert (f"Eye-4B-Q4_K_M.gguf with the projector {fetched}" in said) == bool(fetched)


async def test_an_unknown_quantisation_lists_those_there_are(hub):
    hub.files = {"m-Q8_0.gguf": b"weights"}
    assert "Name one of: m-Q8_0.gguf" in await refusal("acme/m:Q2_K")


async def test_a_broken_download_goes_on_from_where_it_stopped(hub):
    hub.files, hub.breaks_at = {"m.gguf": b"0123456789"}, 4
    assert "try again" in await refusal("acme/m", ServiceError)
    assert NOT_A_MODEL in await refusal("acme/m")
    assert hub.fetched == [("m.gguf", 0), ("m.gguf", 4)]


async def test_a_damaged_download_is_not_kept(hub, tmp_path):
    hub.files, hub.damage = {"m.gguf": b"weights"}, b"!"
    assert "arrived damaged" in await refusal("acme/m", ServiceError)
    assert not list(tmp_path.glob("cache/models/*/*"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("models/missing.gguf", "There is no model at"),
        ("missing", "There is no model at"),
        ("acme/missing", "Check the name"),
    ],
)
async def test_a_model_that_does_not_exist_is_named(source, message):
    said = await refusal(source)
    assert source in said
    assert message in said
