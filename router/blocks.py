"""Which pods hold which blocks, in memory.

One table maps a block to a mask with a bit for each pod and tier. A prompt is then looked up once,
however many pods there are, and its masks fall into a few runs that are cheap to judge pod by pod.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence

from inference.index import Tier
from router.scheduler import Match

# The table is split by a block id's first byte, so that growing or sweeping it never stalls long.
_SHARDS = 256
_SHARED_MASKS = 2**16
_first_byte = operator.itemgetter(0)

Runs = list[tuple[int, int]]  # a mask, and how many blocks in a row have it


class Holdings:
    """One pod's part of the table."""

    def __init__(self, device_bit: int) -> None:
        self.device_bit = device_bit
        self.position = device_bit.bit_length() - 1
        self.host_bit = device_bit << 1
        self.both_bits = self.device_bit | self.host_bit
        self.counts: dict[Tier, int] = {"device": 0, "host": 0}

    def bit(self, tier: Tier) -> int:
        return self.device_bit if tier == "device" else self.host_bit

    def match(self, runs: Runs, peer_bits: int, host_capacity: int, block_size: int) -> Match:
        """As the engine looks: the device while it hits, then host memory, its own or a peer's."""
        device = host = peer = 0
        device_bit, host_bit = self.device_bit, self.host_bit
        for mask, blocks in runs:
            if not (host or peer) and mask & device_bit:
                device += blocks
            elif mask & host_bit:
                host += blocks
            elif mask & peer_bits:
                peer += blocks
            else:
                break
        if peer:  # pulled blocks pass through this pod's host cache
            peer = min(peer, max(0, host_capacity - host))
        return Match(device * block_size, host * block_size, peer * block_size)


class Matches:
    """One prompt against pods of one kind. Those that hold the same runs are judged only once."""

    def __init__(
        self, table: BlockTable, runs: Runs, peer_bits: int, host_capacity: int, block_size: int
    ) -> None:
        self._arguments = runs, peer_bits, host_capacity, block_size
        self._judged: dict[int, Match] = {}
        # With the masks laid end to end, one shift and one comb pick out all that a pod holds.
        masks, comb, width = 0, 0, table.mask_width
        for mask, _ in runs:
            masks, comb = masks << width | mask, comb << width | 0b11
        self._masks, self._comb = masks, comb

    def of(self, holdings: Holdings) -> Match:
        held = self._masks >> holdings.position & self._comb
        match = self._judged.get(held)
        if match is None:
            match = self._judged[held] = holdings.match(*self._arguments)
        return match


class BlockTable:
    def __init__(self, on_lost: Callable[[bytes], None] = lambda _: None) -> None:
        """`on_lost` is told of each block that its last holder gives up."""
        self._on_lost = on_lost
        self._shards: list[dict[bytes, int]] = [{} for _ in range(_SHARDS)]
        self._taken_bits = 0
        self._retired_bits = 0
        # Most blocks have one of a few masks, and an integer for each would add half to the memory.
        self._masks: dict[int, int] = {}

    @property
    def mask_width(self) -> int:
        return self._taken_bits.bit_length()

    def enrol(self) -> Holdings:
        lowest_free_bit = ~self._taken_bits & (self._taken_bits + 1)
        holdings = Holdings(lowest_free_bit)
        self._taken_bits |= holdings.both_bits
        return holdings

    def retire(self, holdings: Holdings) -> None:
        """Its bits stay in the table, meaning nothing to anyone, until the next sweep."""
        self._retired_bits |= holdings.both_bits

    def add(self, holdings: Holdings, tier: Tier, block_ids: Iterable[bytes]) -> None:
        bit = holdings.bit(tier)
        for block in block_ids:
            shard = self._shards[block[0]]
            mask = shard.get(block, 0)
            if not mask & bit:
                shard[block] = self._shared(mask | bit)
                holdings.counts[tier] += 1

    def remove(self, holdings: Holdings, tier: Tier, block_ids: Iterable[bytes]) -> None:
        bit = holdings.bit(tier)
        for block in block_ids:
            shard = self._shards[block[0]]
            mask = shard.get(block, 0)
            if mask & bit:
                self._store(shard, block, mask ^ bit)
                holdings.counts[tier] -= 1

    def holders(self, block: bytes) -> int:
        return self._shards[block[0]].get(block, 0)

    def runs(self, block_ids: Sequence[bytes]) -> Runs:
        """Up to the first block that nobody holds."""
        shards = map(self._shards.__getitem__, map(_first_byte, block_ids))
        runs = []
        for mask, run in itertools.groupby(map(dict.get, shards, block_ids, strict=False)):
            if mask is None:
                break
            runs.append((mask, len(list(run))))
        return runs

    def sweep(self) -> Iterator[None]:
        """Frees what was retired, in short steps between which the table may be used."""
        bits, self._retired_bits = self._retired_bits, 0
        if not bits:
            return
        for shard in self._shards:
            for block in [block for block, mask in shard.items() if mask & bits]:
                self._store(shard, block, shard[block] & ~bits)
            yield
        self._taken_bits &= ~bits

    def __len__(self) -> int:
        return sum(map(len, self._shards))

    def _store(self, shard: dict[bytes, int], block: bytes, mask: int) -> None:
        if mask:
            shard[block] = self._shared(mask)
        else:
            del shard[block]
            self._on_lost(block)

    def _shared(self, mask: int) -> int:
        if len(self._masks) > _SHARED_MASKS:
            self._masks.clear()
        return self._masks.setdefault(mask, mask)
