"""What the stand-in does with a prompt: looks it up, takes its time, and says one sentence."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from tokenizers import Tokenizer

from inference.index import PodInfo, block_hashes, block_id
from router.prompts import anthropic, responses
from router.prompts.template import ChatTemplate
from tests.standin.metrics import Metrics
from tests.standin.model import BLOCK, kv_bytes_per_token
from tests.standin.tiers import Tiers

ANSWER = "Hello from the stand-in engine."


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    """Read from standin.json in the model's folder, and changed by PATCH /standin/settings."""

    fail: str | None = None  # raised during the start
    start_seconds: float = 0
    prefill_tokens_per_second: float = 500_000
    seconds_per_token: float = 0
    seconds_before_headers: float = 0
    status: int | None = None  # answers every generation with this error
    cut_after_events: int | None = None  # ends a stream there, with half an event more
    true_block_size: int | None = None  # hashes by this, whatever it tells the router
    lowercases: bool = False  # tokenises otherwise than its exported tokenizer does
    text: str = ANSWER  # any other is said in pieces of three characters, each one token
    signs: bool = False  # says digests of the prompt and of its salt, until the limit
    script: dict = {}  # "whole" is a reply and "events" are a stream's, to be served as they are


class Engine:
    def __init__(self, config, settings):
        self.config, self.settings = config, settings
        folder = Path(config.model_path)
        self.exported_tokenizer = (folder / "tokenizer.json").read_bytes()
        self._tokenizer = Tokenizer.from_str(self.exported_tokenizer.decode()).compile()
        self._token_bytes = kv_bytes_per_token(json.loads((folder / "config.json").read_text()))
        self.info = _describe(config, folder, self.exported_tokenizer, self._token_bytes)
        self._template = ChatTemplate(self.info)
        self.metrics = Metrics(config, self.info)
        self.tiers = Tiers(config, self.info, self.metrics.tally)
        self._prefilling = asyncio.Lock()
        # As many as a real pod has. Each comes to keep a connection to Redis.
        self._searchers = ThreadPoolExecutor(2)

    def tokenize(self, path, body):
        if "prompt" in body:
            text, special = body["prompt"], body.get("add_special_tokens", True)
            if isinstance(text, list):
                return text
        else:
            if path.startswith("/v1/messages"):
                body = anthropic.as_chat(body, system_first=self._template.needs_system_first)
            elif path == "/v1/responses":
                body = responses.as_chat(body)
            text, special = self._template.render(body)[0], bool(body.get("add_special_tokens"))
        text = text.lower() if self.settings.lowercases else text
        return self._tokenizer.encode(text, add_special_tokens=special).ids

    def detokenize(self, tokens):
        return self._tokenizer.decode(tokens)

    async def prefill(self, tokens, salt):
        """Says how many tokens came from a cache."""
        size = self.settings.true_block_size or self.info.block_size
        blocks = [block_id(block_hash) for block_hash in block_hashes(tokens, size, salt)]
        reusable = blocks[: (len(tokens) - 1) // size]
        at_peers = await asyncio.wrap_future(self._searchers.submit(self.tiers.at_peers, reusable))
        async with self._turn():
            hits = {tier: n * size for tier, n in self.tiers.hits(reusable, at_peers).items()}
            computed = len(tokens) - sum(hits.values())
            await asyncio.sleep(computed / self.settings.prefill_tokens_per_second)
            self.tiers.store(blocks)
        self.metrics.count_prompt(computed, **hits)
        self.metrics.tally.add("received_bytes", hits["p2p"] * self._token_bytes)
        return len(tokens) - computed

    @contextlib.asynccontextmanager
    async def _turn(self):
        self.metrics.running.dec()
        try:
            with self.metrics.waiting.track_inprogress(), self.metrics.queued.time():
                await self._prefilling.acquire()
        finally:
            self.metrics.running.inc()
        try:
            yield
        finally:
            self._prefilling.release()

    def answer(self, limit, body):
        """The answer's tokens as text, and whether the limit cut it short."""
        endless = body.get("ignore_eos") or self.settings.signs
        tokens = self._tokenizer.encode(ANSWER, add_special_tokens=False).ids
        pieces = [self._tokenizer.decode([token]) for token in tokens]
        if (text := _signature(body) if self.settings.signs else self.settings.text) != ANSWER:
            pieces = [text[start : start + 3] for start in range(0, len(text), 3)]
        said = list(itertools.islice(itertools.cycle(pieces) if endless else pieces, limit))
        return said, len(said) == limit


def _signature(body):
    prompt, salt = body.get("prompt") or body["messages"][-1]["content"], body["cache_salt"]
    digests = [hashlib.sha256(text.encode()).hexdigest() for text in (prompt, salt)]
    return digests[0][:12] + digests[1][:6]


def _describe(config, folder, exported_tokenizer, token_bytes):
    block_size = BLOCK
    block_bytes = block_size * token_bytes
    tokenizer_config = json.loads((folder / "tokenizer_config.json").read_text())
    cache = config.context_cache
    return PodInfo(
        incarnation=secrets.token_hex(8),
        namespace=hashlib.sha256(f"{config.weights_id} {config.dtype}".encode()).hexdigest(),
        block_size=block_size,
        max_model_len=config.max_model_len,
        device_blocks=config.device_cache_bytes // block_bytes,
        host_blocks=cache.capacity_bytes // block_bytes if cache else 0,
        tokenizer_digest=hashlib.sha256(exported_tokenizer).hexdigest(),
        chat_template=tokenizer_config.get("chat_template"),
        tool_chat_template=None,
        content_format="string",
        template_variables={k: v for k, v in tokenizer_config.items() if k.endswith("_token")},
    )
