"""Turns the safetensors of SmolLM2, SmolLM3 or SmolVLM into GGUF files, without torch."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, TypeVar

import gguf
from pydantic import ValidationError

from threads.errors import InputError
from threads.progress import Advance
from threads.providers.embedded import tensors
from threads.providers.embedded.tensors import Tensor
from threads.records import Value

DESCRIPTION_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "preprocessor_config.json",
)

_EYE_TENSORS = ("model.vision_model.", "model.connector.")
# Even a small picture is enlarged to so many tiles a side, and a CPU takes seconds over each.
_TILES = 2
_Token = gguf.TokenType
_Part = TypeVar("_Part", bound=Value)


class _Family(Value):
    model_type: Literal["llama", "smollm3", "idefics3"]


class _Network(Value):
    model_type: Literal["llama", "smollm3"]
    hidden_act: Literal["silu"] = "silu"
    rope_scaling: None = None
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    quantization_config: None = None
    no_rope_layer_interval: Literal[4] = 4
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    vocab_size: int


class _Eye(Value):
    """The image encoder. The defaults are those of transformers, which leaves them unwritten."""

    hidden_act: Literal["gelu_pytorch_tanh"] = "gelu_pytorch_tanh"
    hidden_size: int = 1152
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 16
    layer_norm_eps: float = 1e-6
    image_size: int
    patch_size: int


class _Seeing(Value):
    text_config: _Network
    vision_config: _Eye
    scale_factor: int


class _Edge(Value):
    longest_edge: int


class _Pixels(Value):
    image_mean: list[float]
    image_std: list[float]
    size: _Edge


class _Digits(Value):
    type: Literal["Digits"]


class _Llama3Pattern(Value):
    Regex: Literal[
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ]


class _Llama3Split(Value):
    pattern: _Llama3Pattern


class _ByteLevel(Value):
    type: Literal["ByteLevel"]


class _Splitter(Value):
    """The ways of splitting words that llama.cpp calls `smollm` and `llama-bpe`."""

    pretokenizers: tuple[_Digits | _Llama3Split, _ByteLevel]


class _Pairs(Value):
    vocab: dict[str, int]
    merges: list[str | tuple[str, str]]


class _Added(Value):
    id: int
    content: str
    special: bool = True


class _Tokenizer(Value):
    pre_tokenizer: _Splitter
    model: _Pairs
    added_tokens: list[_Added]


class _Chat(Value):
    chat_template: str = ""
    eos_token: str


class Converter:
    """Made from a model's small files, so a model is refused before its weights are fetched."""

    def __init__(self, folder: Path, source: str) -> None:
        self._source = source
        config = folder / "config.json"
        self._sight: tuple[_Seeing, _Pixels] | None = None
        if self._read(_Family, config).model_type == "idefics3":
            seeing = self._read(_Seeing, config)
            self._sight = seeing, self._read(_Pixels, folder / "preprocessor_config.json")
        self._network = self._sight[0].text_config if self._sight else self._read(_Network, config)
        self._tokenizer = self._read(_Tokenizer, folder / "tokenizer.json")
        self._chat = self._read(_Chat, folder / "tokenizer_config.json")
        if (template := folder / "chat_template.jinja").is_file():
            self._chat = self._chat.but(chat_template=template.read_text("utf-8", "replace"))
        if not self._chat.chat_template:
            raise self._refusal("it has no chat template")

    def write(self, weights: Sequence[Path], folder: Path, advance: Advance) -> None:
        """Write `model.gguf` and, for a model that sees, its projector `mmproj.gguf`."""
        try:
            stored = tensors.read(weights)
            eye = {name: stored.pop(name) for name in list(stored) if name.startswith(_EYE_TENSORS)}
            with closing(gguf.GGUFWriter(folder / "model.gguf", self._network.model_type)) as out:
                self._describe_network(out)
                self._describe_tokenizer(out)
                named = _renamed(stored, gguf.MODEL_ARCH.LLAMA, self._network.num_hidden_layers)
                tensors.write(out, named, advance, self._interleave)
            if self._sight:
                with closing(gguf.GGUFWriter(folder / "mmproj.gguf", "clip")) as out:
                    _describe_sight(out, *self._sight)
                    layers = self._sight[0].vision_config.num_hidden_layers
                    tensors.write(out, _renamed(eye, gguf.MODEL_ARCH.MMPROJ, layers), advance)
        except (ValueError, KeyError) as error:
            raise self._refusal("its weights are damaged or laid out differently") from error

    def _interleave(self, name: str, tensor: Tensor) -> Tensor:
        """llama.cpp rotates neighbouring rows of a head, where transformers pairs its halves."""
        if ".attn_q." in name:
            heads = self._network.num_attention_heads
        elif ".attn_k." in name:
            heads = self._network.num_key_value_heads
        else:
            return tensor
        return tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)

    def _describe_network(self, writer: gguf.GGUFWriter) -> None:
        config = self._network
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
        splitter, _ = self._tokenizer.pre_tokenizer.pretokenizers
        known = {id: text for text, id in pairs.vocab.items()}
        kinds = {}
        for token in self._tokenizer.added_tokens:
            known[token.id] = token.content
            kinds[token.id] = _Token.CONTROL if token.special else _Token.USER_DEFINED
        ids = range(self._network.vocab_size)
        tokens = [known.get(id, f"[PAD{id}]") for id in ids]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm" if isinstance(splitter, _Digits) else "llama-bpe")
        writer.add_token_list(tokens)
        writer.add_token_types([kinds.get(id, _Token.NORMAL) for id in ids])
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
            "SmolLM2, SmolLM3 or SmolVLM can. Name a GGUF file, or a repository of them, instead."
        )


def _describe_sight(writer: gguf.GGUFWriter, config: _Seeing, pixels: _Pixels) -> None:
    eye = config.vision_config
    writer.add_type(gguf.GGUFType.MMPROJ)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(config.text_config.hidden_size)
    writer.add_vision_projector_scale_factor(config.scale_factor)
    writer.add_vision_image_size(eye.image_size)
    writer.add_vision_patch_size(eye.patch_size)
    writer.add_vision_embedding_length(eye.hidden_size)
    writer.add_vision_feed_forward_length(eye.intermediate_size)
    writer.add_vision_block_count(eye.num_hidden_layers)
    writer.add_vision_head_count(eye.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(eye.layer_norm_eps)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(pixels.image_mean)
    writer.add_vision_image_std(pixels.image_std)
    writer.add_vision_preproc_image_size(min(pixels.size.longest_edge, _TILES * eye.image_size))


def _renamed(stored: Mapping[str, Tensor], kind: gguf.MODEL_ARCH, layers: int) -> dict[str, Tensor]:
    names = gguf.get_tensor_name_map(kind, layers)
    renamed = {}
    for name, tensor in stored.items():
        layer, _, part = name.replace("model.text_model.", "model.").rpartition(".")
        renamed[f"{names[layer]}.{part}"] = tensor
    return renamed
