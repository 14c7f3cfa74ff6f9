"""Pods that tokenise alike share one predictor, and so one memory of prefixes."""

import asyncio
import hashlib
import weakref

import msgspec
from tokenizers import CompiledTokenizer, Tokenizer

from inference.index import TOKENIZER_PATH, PodInfo
from router.prompts.predictor import Predictor
from router.upstream import PodFailure, Upstream


class Predictors:
    def __init__(self) -> None:
        self._in_use: weakref.WeakValueDictionary[bytes, Predictor] = weakref.WeakValueDictionary()
        self._lock = asyncio.Lock()

    async def get(self, info: PodInfo, upstream: Upstream) -> Predictor:
        """Raises ValueError if the pod's tokenizer cannot be used."""
        key = msgspec.json.encode(
            msgspec.structs.replace(
                info, incarnation="", namespace="", device_blocks=0, host_blocks=0
            )
        )
        async with self._lock:
            if predictor := self._in_use.get(key):
                return predictor
            if info.block_size < 1:
                raise ValueError(f"its block size is {info.block_size}")
            status, exported = await upstream.fetch("GET", TOKENIZER_PATH)
            if status != 200:
                raise PodFailure(f"{TOKENIZER_PATH} answered {status}")
            tokenizer = await asyncio.to_thread(_compile, exported, info.tokenizer_digest)
            predictor = self._in_use[key] = Predictor(info, tokenizer)
            return predictor


def _compile(exported: bytes, digest: str) -> CompiledTokenizer:
    if hashlib.sha256(exported).hexdigest() != digest:
        raise ValueError("its tokenizer does not match its digest")
    return Tokenizer.from_str(exported.decode()).compile()
