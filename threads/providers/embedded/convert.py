"""Turns SmolLM-style safetensors into a GGUF file, without torch."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import gguf
import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue, ValidationError

from threads.errors import InputError
from threads.progress import Advance
from threads.records import Value

DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")

# Below this size, four bits cost too much sense and save little time.
_FOUR_BIT_BYTES = 2_000_000_000
_ROWS_AT_ONCE = 512
_Kind = gguf.GGMLQuantizationType
_Part = TypeVar("_Part", bound=Value)


class _Config(Value):
    model_type: Literal["llama"]
    hidden_act: Literal["silu"] = "silu"
    rope_scaling: None = None
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    quantization_config: None = None
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    vocab_size: int


class _Digits(Value):
    type: Literal["Digits"]


class _ByteLevel(Value):
    type: Literal["ByteLevel"]


class _Splitter(Value):
    """The one way of splitting words that llama.cpp calls `smollm`."""

    pretokenizers: tuple[_Digits, _ByteLevel]


class _Pairs(Value):
    vocab: dict[str, int]
    merges: list[str | tuple[str, str]]


class _Added(Value):
    id: int
    content: str


class _Tokenizer(Value):
    pre_tokenizer: _Splitter
    model: _Pairs
    added_tokens: list[_Added]


class _Chat(Value):
    chat_template: str
    eos_token: str


class _Stored(Value):
    dtype: Literal["BF16", "F16", "F32"]
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


class Converter:
    """Made from a model's small files, so a model is refused before its weights are fetched."""

    def __init__(self, folder: Path, source: str) -> None:
        self._source = source
        self._config = self._read(_Config, folder / "config.json")
        self._tokenizer = self._read(_Tokenizer, folder / "tokenizer.json")
        self._chat = self._read(_Chat, folder / "tokenizer_config.json")

    def write(self, weights: Sequence[Path], target: Path, advance: Advance) -> None:
        """Write the GGUF file, holding one tensor in memory at a time."""
        writer = gguf.GGUFWriter(target, "llama")
        try:
            self._describe_network(writer)
            self._describe_tokenizer(writer)
            self._write_tensors(writer, weights, advance)
        except (ValueError, KeyError) as error:
            raise self._refusal("its weights are damaged or laid out differently") from error
        finally:
            writer.close()

    def _write_tensors(
        self, writer: gguf.GGUFWriter, weights: Sequence[Path], advance: Advance
    ) -> None:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config.num_hidden_layers)
        large = sum(path.stat().st_size for path in weights) > _FOUR_BIT_BYTES
        plan = []
        for stored_name, tensor in (item for path in weights for item in _tensors(path)):
            name = names[stored_name.removesuffix(".weight")] + ".weight"
            kind = _kind(name, tensor.shape, large)
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), math.prod(shape), kind)
            plan.append((name, tensor, kind))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor, kind in plan:
            writer.write_tensor_data(_quantize(self._interleave(name, tensor), kind))
            advance(tensor.nbytes)

    def _interleave(self, name: str, tensor: NDArray[np.generic]) -> NDArray[np.generic]:
        """llama.cpp rotates neighbouring rows of a head, where transformers pairs its halves."""
        if ".attn_q." in name:
            heads = self._config.num_attention_heads
        elif ".attn_k." in name:
            heads = self._config.num_key_value_heads
        else:
            return tensor
        return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)

    def _describe_network(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_context_length(config.max_position_embeddings)
        writer.add_embedding_length(config.hidden_size)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_theta)

    def _describe_tokenizer(self, writer: gguf.GGUFWriter) -> None:
        pairs = self._tokenizer.model
        added = {token.id: token.content for token in self._tokenizer.added_tokens}
        known = {id: text for text, id in pairs.vocab.items()} | added
        ids = range(self._config.vocab_size)
        tokens = [known.get(id, f"[PAD{id}]") for id in ids]
        control, normal = gguf.TokenType.CONTROL, gguf.TokenType.NORMAL
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(tokens)
        writer.add_token_types([control if id in added else normal for id in ids])
        writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in pairs.merges])
        writer.add_eos_token_id(tokens.index(self._chat.eos_token))
        writer.add_add_bos_token(False)
        writer.add_chat_template(self._chat.chat_template)

    def _read(self, shape: type[_Part], path: Path) -> _Part:
        try:
            return shape.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            raise self._refusal(f"it has no {path.name}") from None
        except ValidationError as error:
            where = error.errors()[0]["loc"]
            what = f"lacks a supported `{where[0]}`" if where else "is not a JSON object"
            raise self._refusal(f"its {path.name} {what}") from None

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"The model {self._source} cannot be converted: {reason}. Only chat models built like "
            "SmolLM2 can. Name a GGUF file, or a repository that holds GGUF files, instead."
        )


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[np.generic]]]:
    """Map a safetensors file. Numpy has no bfloat16, so those come as their 16 bits."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header: dict[str, JsonValue] = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        stored = _Stored.model_validate(entry)
        first, last = stored.data_offsets
        dtype = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[stored.dtype]
        yield name, np.asarray(data[start + first : start + last]).view(dtype).reshape(stored.shape)


def _kind(name: str, shape: tuple[int, ...], large: bool) -> _Kind:
    if len(shape) == 1:
        return _Kind.F32
    return _Kind.Q4_0 if large and name.startswith("blk.") else _Kind.Q8_0


def _quantize(tensor: NDArray[np.generic], kind: _Kind) -> NDArray[np.generic]:
    pieces = []
    for first in range(0, len(tensor), _ROWS_AT_ONCE):
        rows = tensor[first : first + _ROWS_AT_ONCE]
        if rows.dtype == np.uint16:
            rows = (rows.astype(np.uint32) << 16).view(np.float32)
        pieces.append(gguf.quantize(rows.astype(np.float32, copy=False), kind))
    return np.concatenate(pieces)
