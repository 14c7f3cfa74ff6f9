"""Why tokens that could have been cached were computed."""

from collections.abc import Callable, Iterator

import msgspec

from router.insight.config import Causes
from router.insight.fingerprints import WIDTH, Hashes, Memory, fingerprints
from router.insight.tally import Tally

_NEW_BLOCK, _EVICTED, _ELSEWHERE = range(3)
_NEVER_SEEN, _CHANGED_EARLY = range(2)
_CHARACTERS_A_STEP = 2**14
_SPARE_CHARACTERS = 64


class Text(msgspec.Struct, frozen=True):
    """A rendered prompt, for the moment until it has been fingerprinted."""

    content: str
    tokens: int
    salt: str
    encode: Callable[[str], list[int]]

    def backwards(self, start: int) -> Iterator[tuple[int, list[int]]]:
        """The tokens from `start` on, the last piece first, each with its distance from `start`."""
        end, left = len(self.content), self.tokens - start
        while left and end:
            guess = left * len(self.content) // self.tokens * 5 // 4 + _SPARE_CHARACTERS
            begin = max(0, end - min(guess, _CHARACTERS_A_STEP))
            tokens = self.encode(self.content[begin:end])[-left:]
            end, left = begin, left - len(tokens)
            yield left, tokens


class Misses:
    def __init__(self) -> None:
        # Blocks outlast passages here, or an evicted prompt would look like one that changed.
        self._evicted, self._sent, self._passages = Memory(2**22), Memory(2**20), Memory(2**20)
        self._by_block, self._by_text = Tally(3), Tally(2)

    def lose(self, blocks: Hashes) -> None:
        """These are in no pod any more."""
        self._evicted.add(blocks)

    def study_blocks(self, blocks: Hashes, block_size: int, cached: int, best: int) -> int:
        """The number of leading blocks that are not new. Some pod had `best`, its own `cached`."""
        missing = blocks[best:]
        evicted = _depth(self._evicted, missing)
        # What was sent, and is neither in the index nor gone from it, was still being computed.
        known = max(evicted, _depth(self._sent, missing))
        self._sent.add(missing)
        tally = self._by_block
        tally.studied += (len(blocks) - cached) * block_size
        tally.found[_EVICTED] += evicted * block_size
        tally.found[_ELSEWHERE] += (best - cached + known - evicted) * block_size
        return best + known

    def study_text(self, text: Text, start: int, end: int, block_size: int) -> Iterator[None]:
        """Looks for known passages in the new blocks from token `start` to `end`, in steps."""
        asked = known = 0
        new = []
        for distance, tokens in text.backwards(start):
            places, prints = fingerprints(tokens, text.salt)
            # The first new block can begin as an earlier prompt went on, with nothing changed.
            telling = prints[places + distance >= block_size]
            asked += len(telling)
            known += len(self._passages.find(telling))
            new.append(prints)
            yield
        for prints in new:  # only now, since a prompt that repeats itself has not changed
            self._passages.add(prints)
            yield
        self._by_text.studied += end - start
        self._by_text.found[_CHANGED_EARLY] += (end - start) * known / (asked or 1)

    def pass_text(self, tokens: int) -> None:
        """For new blocks that have no text, or too little to tell anything by."""
        self._by_text.studied += tokens

    def settle(self, missed_tokens: int) -> None:
        self._by_block.settle(missed_tokens)
        self._by_text.settle(self._by_block.counts[_NEW_BLOCK])

    def causes(self, last_block: int) -> Causes:
        return Causes(
            never_seen=self._by_text.counts[_NEVER_SEEN],
            evicted=self._by_block.counts[_EVICTED],
            changed_early=self._by_text.counts[_CHANGED_EARLY],
            elsewhere=self._by_block.counts[_ELSEWHERE],
            last_block=last_block,
        )


def is_worth_reading(new_tokens: int, block_size: int) -> bool:
    return new_tokens >= block_size + WIDTH


def _depth(memory: Memory, blocks: Hashes) -> int:
    """A block's id covers all before it, so the last one that is remembered vouches for them."""
    found = memory.find(blocks)
    return int(found[-1]) + 1 if len(found) else 0
