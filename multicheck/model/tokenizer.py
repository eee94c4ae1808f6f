"""A checkpoint's tokenizer. transformers takes over a second to set one up, so its work is cached."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

import tokenizers

from multicheck.cache import digest
from multicheck.model.checkpoint import Checkpoint, derived_cache

Encoded = Mapping[str, list[list[int]]]

_FIELDS = {"input_ids": "ids", "token_type_ids": "type_ids", "attention_mask": "attention_mask"}


class Tokenizer(NamedTuple):
    encode: Callable[[list[str] | list[tuple[str, str]]], Encoded]
    padding: Mapping[str, int]  # the value for each input that the network takes


def load_tokenizer(checkpoint: Checkpoint, max_tokens: int) -> Tokenizer:
    cache, key = derived_cache(), digest("tokenizer", version("transformers"), checkpoint.files_digest)
    if (stored := cache.get(key)) is None:
        import transformers

        transformers.logging.set_verbosity_error()
        with checkpoint.folder() as folder:
            full: Any = transformers.AutoTokenizer.from_pretrained(folder)
        values = {"input_ids": full.pad_token_id, "token_type_ids": full.pad_token_type_id}
        padding = {name: values.get(name) or 0 for name in full(["a"])}
        try:
            stored = json.dumps([padding, full.truncation_side, full.backend_tokenizer.to_str()]).encode()
        except Exception:  # noqa: BLE001 (it is written in Python, as BERTweet's is wholly and RoFormer's in part)
            return Tokenizer(partial(full, truncation=True, max_length=max_tokens), padding)
        cache.put(key, stored)
    padding, side, definition = json.loads(stored)
    backend = tokenizers.Tokenizer.from_str(definition)
    backend.no_padding()
    backend.enable_truncation(max_tokens, direction=side)
    return Tokenizer(partial(_encode, backend, list(padding)), padding)


def _encode(backend: tokenizers.Tokenizer, names: Sequence[str], texts: list[str] | list[tuple[str, str]]) -> Encoded:
    encodings = backend.encode_batch_fast(texts)
    return {name: [getattr(encoding, _FIELDS[name]) for encoding in encodings] for name in names}
