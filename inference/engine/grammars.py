"""Keeps one tenant's structured outputs from bearing on another's.

vLLM picks for each request a library that can enforce its schema, and then compiles all of them
with the one that the pod's first request got. What it has compiled it keeps for everyone, so a
tenant could tell by the time taken which schemas others use.
"""

import copy
import functools
from typing import Any

from vllm.utils.cache import LRUCache
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_guidance import GuidanceBackend
from vllm.v1.structured_output.backend_outlines import OutlinesBackend
from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend, xgr

_LIBRARIES = {"xgrammar": XgrammarBackend, "guidance": GuidanceBackend, "outlines": OutlinesBackend}
# Together, as much as vLLM allows its one cache.
_MOST_CACHES, _CACHE_BYTES, _CACHE_INDEXES = 16, 32 * 2**20, 8


@functools.cache
def _shared(manager: Any, library: str) -> Any:
    """It has what is slow to make from the vocabulary, and compiles nothing of a tenant's."""
    kind, first = _LIBRARIES[library], manager.backend
    if isinstance(first, kind):
        return first
    vocabulary = manager.vllm_config.model_config.get_vocab_size()
    backend = kind(manager.vllm_config, tokenizer=manager.tokenizer, vocab_size=vocabulary)
    # All write into the first one's mask, and a misfit there would end the engine.
    if backend.allocate_token_bitmask(1).shape != first.allocate_token_bitmask(1).shape:
        raise ValueError(f"This schema needs {library}, which miscounts this model's tokens.")
    return backend


@functools.lru_cache(_MOST_CACHES)
def backend_for(manager: Any, library: str, salt: str | None) -> Any:
    backend = copy.copy(_shared(manager, library))
    if library == "xgrammar":
        tokens = backend.compiler.compile_regex("a").tokenizer_info
        backend.compiler = xgr.GrammarCompiler(tokens, cache_limit_bytes=_CACHE_BYTES)
    elif library == "outlines":
        backend.cache = LRUCache(_CACHE_INDEXES)
    return backend


def keep_grammars_apart() -> None:
    """Call it in the process of the engine's core."""
    create = StructuredOutputManager._create_grammar

    def create_apart(manager: Any, request: Any) -> Any:
        library = request.sampling_params.structured_outputs._backend
        # Copies, since other threads compile too, and guidance keeps the schema on its backend.
        own = copy.copy(manager)
        own.backend = copy.copy(backend_for(manager, library, request.cache_salt))
        return create(own, request)

    StructuredOutputManager._create_grammar = create_apart
