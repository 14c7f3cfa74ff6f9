"""Deals an exact total of tokens out to kinds, by estimates from a part of them."""


class Tally:
    """The counts add up to the total, and none ever falls. Kind 0 gets what the others leave."""

    def __init__(self, kinds: int) -> None:
        self.counts = [0] * kinds
        self.studied = 0  # tokens since the last `settle`
        self.found = [0.0] * kinds  # among those
        self._shares = [0.0] * kinds
        self._owed = [0.0] * kinds  # a sample can claim more than there is, and later less

    def settle(self, total: int) -> None:
        """Tokens that were not studied are taken to be like the last that were."""
        new = left = total - sum(self.counts)
        if not new:
            return
        if self.studied:
            self._shares = [found / self.studied for found in self.found]
            self.studied, self.found = 0, [0.0] * len(self.found)
        for kind in reversed(range(1, len(self.counts))):
            self._owed[kind] += self._shares[kind] * new
            paid = max(0, min(round(self._owed[kind]), left))
            self._owed[kind] -= paid
            self.counts[kind] += paid
            left -= paid
        self.counts[0] += left
