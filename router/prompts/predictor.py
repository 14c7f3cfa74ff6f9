"""The tokens and blocks that one kind of pod will make of a request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal

from tokenizers import CompiledTokenizer

from inference.index import PodInfo
from router.prompts import anthropic, responses
from router.prompts.prefixes import Lead, Prefixes, Prompt, turn_marker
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

    def spell(self, form: Form, body: dict[str, Any]) -> tuple[str, Callable[[], list[int]]]:
        """The whole prompt as text, and a call that gives its tokens. Nothing is remembered."""
        prompt, after_media, lead = self._source(form, body)
        if after_media is not None:
            raise ValueError("Only the engine knows the tokens of media. Leave the media out.")
        if isinstance(prompt, str):
            self._prefixes.check_text(prompt)
            return prompt, partial(self._tokens, prompt, lead)
        self._prefixes.check_tokens(prompt)
        if not 0 <= min(prompt) <= max(prompt) < 2**32:
            raise ValueError("A token is out of range.")
        return "".join(f"{token} " for token in prompt), prompt.copy

    def _tokens(self, text: str, lead: Lead) -> list[int]:
        tokens = [*lead, *self.encode(text)]
        self._prefixes.check_tokens(tokens)
        return tokens

    def _render(self, form: Form, body: dict[str, Any]) -> Callable[[], Prompt]:
        """Does the first half of the work, and returns the second."""
        salt = body["cache_salt"]
        prompt, after_media, lead = self._source(form, body)
        if not isinstance(prompt, str):
            return partial(self._prefixes.of_tokens, prompt, salt)
        if after_media is not None:
            return partial(self._prefixes.before_media, prompt, after_media, salt, lead)
        return partial(self._prefixes.of_text, prompt, salt, lead)

    def _source(self, form: Form, body: dict[str, Any]) -> tuple[str | list[int], str | None, Lead]:
        """The prompt up to its first media, the text after that, and the tokens before it."""
        if body.get("truncate_prompt_tokens") is not None or body.get("suffix") is not None:
            raise ValueError("With truncate_prompt_tokens or suffix, the engine changes a prompt.")
        if form == "completion":
            lead = self._lead if body.get("add_special_tokens", True) else ()
            return _sole_prompt(body["prompt"]), None, lead
        if form == "messages":
            body = anthropic.as_chat(body, system_first=self.template.needs_system_first)
        elif form == "responses":
            body = responses.as_chat(body)
        lead = self._lead if body.get("add_special_tokens") else ()
        text, after_media = self.template.render(body)
        return text, after_media, lead


# While an update rolls, pods may tokenise differently. None is for those whose way is unknown.
Prompts = dict[Predictor | None, Prompt]


def _sole_prompt(prompt: object) -> str | list[int]:
    if isinstance(prompt, list) and not isinstance(prompt[0], int):
        if len(prompt) > 1:
            raise ValueError("It holds several prompts.")
        prompt = prompt[0]
    if not isinstance(prompt, str | list):
        raise TypeError("a prompt is text or tokens")
    return prompt
