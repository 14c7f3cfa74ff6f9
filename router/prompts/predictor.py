"""The tokens and blocks that one kind of pod will make of a request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

from tokenizers import CompiledTokenizer

from inference.index import PodInfo
from router.prompts import anthropic, responses
from router.prompts.prefixes import Prefixes, Prompt, turn_marker
from router.prompts.template import ChatTemplate
from router.stages import next_stage

Form = Literal["chat", "completion", "messages", "responses"]

# Requests are not validated here: the engine does that, and words the error. One of an unexpected
# shape raises one of these on the way, and is forwarded all the same.
UNPREDICTABLE = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)

# A larger request could hold the loop for more than a few milliseconds.
INLINE_BYTES = 2**18
INLINE_TURNS = 256
_worker = ThreadPoolExecutor(1, thread_name_prefix="prompts")


class Predictor:
    def __init__(self, info: PodInfo, tokenizer: CompiledTokenizer) -> None:
        self.block_size = info.block_size
        self.template = ChatTemplate(info)
        self._tokenizer = tokenizer
        # A tokenizer that also ends a text with a token, as few do, costs at most the last block.
        with_special = tokenizer.encode("a").ids
        self._lead = tuple(with_special[: with_special.index(self.encode("a")[0])])
        marker = turn_marker(self.template.sample(), tokenizer)
        self._prefixes = Prefixes(self.encode, marker, info.block_size, info.max_model_len)

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    async def predict(self, form: Form, body: dict[str, Any], size: int) -> Prompt:
        try:
            turns = body.get("messages") or body.get("input")
            if size <= INLINE_BYTES and not (type(turns) is list and len(turns) > INLINE_TURNS):
                tokenise = self._render(form, body)
                await next_stage()
                return tokenise()
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(_worker, self.prompt, form, body)
        except UNPREDICTABLE:
            return Prompt.guess(size)

    def prompt(self, form: Form, body: dict[str, Any]) -> Prompt:
        return self._render(form, body)()

    def _render(self, form: Form, body: dict[str, Any]) -> Callable[[], Prompt]:
        """Does the first half of the work, and returns the second."""
        if body.get("truncate_prompt_tokens") is not None or body.get("suffix") is not None:
            raise ValueError("The engine will change this prompt.")
        salt = body["cache_salt"]
        if form == "completion":
            return partial(self._completion, body, salt)
        if form == "messages":
            body = anthropic.as_chat(body, system_first=self.template.needs_system_first)
        elif form == "responses":
            body = responses.as_chat(body)
        lead = self._lead if body.get("add_special_tokens") else ()
        text, after_media = self.template.render(body)
        if after_media is not None:
            return partial(self._prefixes.before_media, text, after_media, salt, lead)
        return partial(self._prefixes.of_text, text, salt, lead)

    def _completion(self, body: dict[str, Any], salt: str) -> Prompt:
        prompt = body["prompt"]
        if isinstance(prompt, list) and not isinstance(prompt[0], int):
            (prompt,) = prompt
        if isinstance(prompt, str):
            lead = self._lead if body.get("add_special_tokens", True) else ()
            return self._prefixes.of_text(prompt, salt, lead)
        return self._prefixes.of_tokens(prompt, salt)
