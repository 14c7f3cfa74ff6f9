"""What a replica has seen of its cache, for the console."""

import secrets
from collections import defaultdict, deque
from collections.abc import Callable

from router.results.config import Counts, SemanticHit, Tier
from router.results.entry import Entry

_SEMANTIC_HITS = 50


class Ledger:
    def __init__(self) -> None:
        self.incarnation = secrets.token_hex(8)
        self.tenants: defaultdict[str, Counts] = defaultdict(Counts)
        self.semantic_hits: deque[SemanticHit] = deque(maxlen=_SEMANTIC_HITS)

    def count_hit(self, entry: Entry, tier: Tier) -> None:
        counts = self.tenants[entry.tenant]
        setattr(counts, tier, getattr(counts, tier) + 1)
        counts.prompt_tokens_saved += entry.prompt_tokens
        counts.answer_tokens_saved += entry.answer_tokens

    def forget_semantic_hits(self, is_sensitive: Callable[[str], bool]) -> None:
        for hit in list(self.semantic_hits):
            if is_sensitive(hit.asked) or is_sensitive(hit.matched):
                self.semantic_hits.remove(hit)

    def count_shared(self, tenant: str, lookups: int, tokens: tuple[int, int]) -> None:
        counts = self.tenants[tenant]
        counts.shared += lookups
        counts.prompt_tokens_saved += tokens[0]
        counts.answer_tokens_saved += tokens[1]
