"""Text to block ids, remembering the turns that it has seen, so that only new ones cost time.

A tokenizer cuts text at its added tokens before it does anything else. Text that is cut just before
the token that opens a turn therefore gives the same tokens piece by piece as it does whole.
"""

import functools
import itertools
import sys
import time
from collections.abc import Callable

import msgspec
from tokenizers import CompiledTokenizer

from inference.index import ROOT_HASH, block_hashes, block_id

MEMORY_BYTES = 128 * 2**20
# Or prompts that never come again would fill all of that, over hours.
GENERATION_SECONDS = 300
_OPENING_CHARACTERS = 64
_TURN_BYTES = 500
_BLOCK_BYTES = 56
_TOKEN_BYTES = 40
_BYTES_PER_GUESSED_TOKEN = 4
# On average over a real prompt. It spares tokenising a text that is far too long.
_MOST_CHARACTERS_PER_TOKEN = 16
# Media and its size are unknown here. The figure only has to say that it is work.
_GUESSED_MEDIA_TOKENS = 256


class Prompt(msgspec.Struct):
    tokens: int
    blocks: list[bytes]  # the ids of its first whole blocks, as far as they are known
    exact: bool = True
    text: str = ""  # emptied once a pod has taken it, so that open streams hold no prompts
    salt: str = ""

    @classmethod
    def guess(cls, size: int) -> Prompt:
        return cls(size // _BYTES_PER_GUESSED_TOKEN, [], exact=False)

    @property
    def last_block(self) -> bytes | None:
        return self.blocks[-1] if self.exact and self.blocks else None


class _Turn(msgspec.Struct, frozen=True, gc=False):
    """The state of the hash chain at the end of one turn of one conversation."""

    serial: int
    tokens: int  # up to here
    blocks: tuple[bytes, ...]  # those that this turn completes
    parent: bytes
    leftover: tuple[int, ...]  # the tokens after the last whole block
    size: int


Lead = tuple[int, ...]  # tokens that the tokenizer puts before a text
# The turn before, or what a first turn starts from; and the turn's text.
_Key = tuple[int | tuple[str, Lead], str]


class Prefixes:
    """Each step is atomic, so the loop and the thread for large prompts can share one."""

    def __init__(
        self,
        encode: Callable[[str], list[int]],
        marker: str | None,
        block_size: int,
        max_tokens: int,
        memory_bytes: int = MEMORY_BYTES,
    ) -> None:
        self._encode = encode
        self._encode_opening = functools.lru_cache(maxsize=16)(encode)
        self._marker = marker
        self._block_size = block_size
        self._max_tokens = max_tokens
        self._serials = itertools.count(1)
        # Two generations come close to LRU, and a hit costs one lookup and no bookkeeping.
        self._young: dict[_Key, _Turn] = {}
        self._old: dict[_Key, _Turn] = {}
        self._young_bytes = 0
        self._generation_bytes = memory_bytes // 2
        self._young_since = time.monotonic()

    def of_text(self, text: str, salt: str, lead: Lead = ()) -> Prompt:
        self.check_text(text)
        blocks: list[bytes] = []
        turn, young = _Turn(0, len(lead), (), ROOT_HASH, lead, 0), self._young
        before: int | tuple[str, Lead] = salt, lead
        pieces = text.split(self._marker) if self._marker else [text]
        # Nearly every chat ends by opening the answer's turn, which no later one will repeat.
        opens = len(pieces) > 1 and len(pieces[-1]) <= _OPENING_CHARACTERS
        opening = pieces.pop() if opens else None
        for piece in pieces:
            turn = young.get((before, piece)) or self._learn((before, piece), turn, salt)
            blocks += turn.blocks
            before = turn.serial
        if opening is None:
            return Prompt(turn.tokens, blocks, True, text, salt)
        new = self._encode_opening(f"{self._marker}{opening}")
        self._check_length(turn.tokens + len(new))
        if len(turn.leftover) + len(new) >= self._block_size:
            tokens = [*turn.leftover, *new]
            blocks += map(block_id, block_hashes(tokens, self._block_size, salt, turn.parent))
        return Prompt(turn.tokens + len(new), blocks, True, text, salt)

    def of_tokens(self, tokens: list[int], salt: str) -> Prompt:
        self.check_tokens(tokens)
        return Prompt(len(tokens), [*map(block_id, block_hashes(tokens, self._block_size, salt))])

    def before_media(self, text: str, rest: str, salt: str, lead: Lead) -> Prompt:
        """Knows the turns before the one that holds the first media, where `text` ends."""
        known = text.rpartition(self._marker)[0] if self._marker else ""
        prefix = self.of_text(known, salt, lead)
        unknown = Prompt.guess(len(text) - len(known) + len(rest)).tokens + _GUESSED_MEDIA_TOKENS
        return Prompt(prefix.tokens + unknown, prefix.blocks, exact=False)

    def check_text(self, text: str) -> None:
        self._check_length(len(text) // _MOST_CHARACTERS_PER_TOKEN)

    def check_tokens(self, tokens: list[int]) -> None:
        self._check_length(len(tokens))
        if not {int}.issuperset(map(type, tokens)):
            raise TypeError("Tokens must be integers.")

    def _learn(self, key: _Key, before: _Turn, salt: str) -> _Turn:
        turn = self._old.pop(key, None) or self._hash(key[1], before, salt)
        now, is_full = time.monotonic(), self._young_bytes + turn.size > self._generation_bytes
        if is_full or now > self._young_since + GENERATION_SECONDS:
            self._old, self._young = self._young, {}
            self._young_bytes, self._young_since = 0, now
        self._young[key] = turn
        self._young_bytes += turn.size
        return turn

    def _hash(self, piece: str, before: _Turn, salt: str) -> _Turn:
        new = self._encode(f"{self._marker}{piece}" if before.serial else piece)
        total = before.tokens + len(new)
        self._check_length(total)
        tokens = [*before.leftover, *new]
        hashes = list(block_hashes(tokens, self._block_size, salt, before.parent))
        leftover = tuple(tokens[len(hashes) * self._block_size :])
        size = sys.getsizeof(piece) + len(hashes) * _BLOCK_BYTES + len(leftover) * _TOKEN_BYTES
        return _Turn(
            serial=next(self._serials),
            tokens=total,
            blocks=tuple(map(block_id, hashes)),
            parent=hashes[-1] if hashes else before.parent,
            leftover=leftover,
            size=size + _TURN_BYTES,
        )

    def _check_length(self, tokens: int) -> None:
        if tokens > self._max_tokens:
            raise ValueError(f"The prompt is longer than the model's {self._max_tokens:,} tokens.")


def turn_marker(sample_chat: str, tokenizer: CompiledTokenizer) -> str | None:
    """The added token that the template uses most, of those before which a cut changes nothing."""
    added = tokenizer.added_tokens.values()

    def can_cut_before(marker: str) -> bool:
        for other in added:
            text = other.content
            starts_inside = (
                text.startswith(marker, at) or marker.startswith(text[at:])
                for at in range(1, len(text))
                if text[at] == marker[0]
            )
            extends = text != marker and text.startswith(marker)
            if extends or other.single_word or any(starts_inside):
                return False
        return True

    used = [
        token.content
        for token in added
        if not (token.normalized or token.lstrip or token.content[:1].isspace())
        and token.content in sample_chat
    ]
    return max(filter(can_cut_before, used), key=sample_chat.count, default=None)
