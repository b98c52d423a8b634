"""Reads tensors from safetensors files, and writes them to a GGUF file with fewer bits."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import gguf
import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from threads.progress import Advance
from threads.records import Value

Tensor = NDArray[np.generic]

# Below this size, four bits cost too much sense and save little time.
_FOUR_BIT_BYTES = 2_000_000_000
_ROWS_AT_ONCE = 512
_Kind = gguf.GGMLQuantizationType


class _Stored(Value):
    dtype: Literal["BF16", "F16", "F32"]
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def read(weights: Sequence[Path]) -> dict[str, Tensor]:
    """Map the files into memory. Numpy has no bfloat16, so those come as their 16 bits."""
    tensors: dict[str, Tensor] = {}
    for path in weights:
        data = np.memmap(path, np.uint8, "r")
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        header: dict[str, JsonValue] = json.loads(data[8:start].tobytes())
        header.pop("__metadata__", None)
        for name, entry in header.items():
            stored = _Stored.model_validate(entry)
            first, last = (start + offset for offset in stored.data_offsets)
            dtype = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}[stored.dtype]
            tensors[name] = np.asarray(data[first:last]).view(dtype).reshape(stored.shape)
    return tensors


def write(
    writer: gguf.GGUFWriter,
    tensors: Mapping[str, Tensor],
    advance: Advance,
    arrange: Callable[[str, Tensor], Tensor] = lambda _, tensor: tensor,
) -> None:
    """Write the whole file, holding one tensor in memory at a time."""
    large = sum(tensor.nbytes for tensor in tensors.values()) > _FOUR_BIT_BYTES
    kinds = {name: _kind(name, tensor.shape, large) for name, tensor in tensors.items()}
    for name, kind in kinds.items():
        shape = gguf.quant_shape_to_byte_shape(tensors[name].shape, kind)
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), math.prod(shape), kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, kind in kinds.items():
        writer.write_tensor_data(_quantize(arrange(name, tensors[name]), kind))
        advance(tensors[name].nbytes)


def _kind(name: str, shape: tuple[int, ...], large: bool) -> _Kind:
    if len(shape) != 2 or "position_embd" in name:
        return _Kind.F32
    return _Kind.Q4_0 if large and name.startswith("blk.") else _Kind.Q8_0


def _quantize(tensor: Tensor, kind: _Kind) -> Tensor:
    pieces = []
    for first in range(0, len(tensor), _ROWS_AT_ONCE):
        rows = tensor[first : first + _ROWS_AT_ONCE]
        if rows.dtype == np.uint16:
            rows = (rows.astype(np.uint32) << 16).view(np.float32)
        pieces.append(gguf.quantize(rows.astype(np.float32, copy=False), kind))
    return np.concatenate(pieces)
