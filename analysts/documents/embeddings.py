"""Sentence embeddings from a small model that runs on this machine."""

import functools
import importlib.util
import os
import re
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from threads.errors import InputError, RoutedeskError, require_extra
from threads.records import encodable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = ("tokenizer.json", "onnx/model.onnx")
_MODULES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_DIMENSIONS = 384
_MAX_TOKENS = 256
_WORD = re.compile(r"[^\W\d_]{2,}")

MODEL = f"{_REPOSITORY}@{_REVISION}"
"""Vectors can be compared only with others made under the same identifier."""

_loading = threading.Lock()


def available() -> bool:
    """Whether the extra `examples` is installed."""
    return all(map(importlib.util.find_spec, _MODULES))


def embed(texts: Sequence[str]) -> "NDArray[np.float32]":
    """One unit vector a text. The model reads 256 tokens, about 180 words: split longer texts."""
    tokenizer, session = _model()
    import numpy as np

    vectors = np.empty((len(texts), _DIMENSIONS), np.float32)
    # A batch is no faster on one thread, and its padding makes a vector depend on its neighbours.
    for row, text in enumerate(texts):
        ids = np.array([tokenizer.encode(encodable(text)).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        vectors[row] = mean / np.linalg.norm(mean)
    return vectors


def is_legible(text: str) -> bool:
    """Whether the model, which learnt English, knows most of these words."""
    tokenizer, _ = _model()
    known = [tokenizer.token_to_id(word) is not None for word in _WORD.findall(text.lower())]
    return sum(known) > 0.7 * len(known)


def _model() -> "tuple[CompiledTokenizer, InferenceSession]":
    with _loading:
        return _load()


@functools.cache
def _load() -> "tuple[CompiledTokenizer, InferenceSession]":
    require_extra("examples", "Comparing texts by meaning", *_MODULES)
    # The library reads this as it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # The caller's thread does the work, so no pool spins between queries.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    vocabulary, weights = map(_fetch, _FILES)
    try:
        tokenizer = Tokenizer.from_file(vocabulary)
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    except Exception as error:  # Neither library's errors have a narrower base.
        raise InputError(
            f"The embedding model's files cannot be read ({error}). "
            f"Run `hf cache rm model/{_REPOSITORY}`, and it will be downloaded again."
        ) from error
    tokenizer.padding = None
    tokenizer.truncation = Truncation(_MAX_TOKENS)
    return tokenizer.compile(), session


def _fetch(filename: str) -> str:
    from threads.providers.embedded import hub

    try:
        return str(hub.shared_file(_REPOSITORY, _REVISION, filename))
    except (RoutedeskError, OSError) as error:
        raise InputError(
            f"{error} This embedding model is needed once, and takes 91 MB: check the free disk "
            "space, and unset HF_HUB_OFFLINE. Or copy the model from another machine's Hugging "
            "Face cache."
        ) from error
