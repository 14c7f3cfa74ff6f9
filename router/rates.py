"""What a first token costs on a service's pods, learnt from the prefills that they finish."""

import math

# Seconds for: any request; a computed token; a computed token's attention to one before it; a token
# from the host cache; one from a peer; a request that is already running. These are a fast GPU's,
# because a guess that is too fast only means that nothing is held until the truth is known.
_FIRST_GUESS = (0.02, 4e-5, 1e-9, 5e-7, 1e-6, 5e-4)
# The variance of each guess's logarithm, of a timing's, and what a timing adds as rates drift.
_FIRST_DOUBT = (2.0, 9.0, 1.0, 16.0, 16.0, 1.0)
_NOISE = 0.1
_DRIFT = 0.01
_FASTEST = 0.01  # of the first guess: a rate at zero could never rise again
_HOST, _PEER, _RUNNING = 3, 4, 5
REVIEW_SECONDS = 30
_TIMINGS_TO_LEARN = 3

Amounts = tuple[float, ...]  # how much of each of those a prefill has


class Rates:
    """A Kalman filter on the rates' logarithms, which keeps them positive at any scale."""

    def __init__(self) -> None:
        self._doubts = list(_FIRST_DOUBT)
        self._set(list(_FIRST_GUESS))
        self._untimed: set[int] = set()  # since the last review
        self._timings = 0
        self.review_at = -math.inf

    @property
    def are_learnt(self) -> bool:
        return self._timings >= _TIMINGS_TO_LEARN

    def seconds(self, amounts: Amounts) -> float:
        return sum([rate * amount for rate, amount in zip(self._rates, amounts, strict=True)])

    def computing(self, start: int, end: int) -> float:
        """Seconds to compute a prompt's tokens from one position to another."""
        return (end - start) * (self.token + self.attention * (start + end) / 2)

    def learn(self, amounts: Amounts, seconds: float) -> None:
        """Each rate takes the blame for an error by its share of the time and by its doubt."""
        rates, doubts = self._rates, self._doubts
        self._timings += 1
        predicted = self.seconds(amounts)
        shares = [rate * amount / predicted for rate, amount in zip(rates, amounts, strict=True)]
        spread = _NOISE + sum([d * share**2 for d, share in zip(doubts, shares, strict=True)])
        # A pod that stalls once must not undo what is known.
        limit = 3 * math.sqrt(spread)
        error = max(-limit, min(limit, math.log(seconds / predicted)))
        for at, share in enumerate(shares):
            if share:
                self._untimed.discard(at)
                gain = doubts[at] * share / spread
                # No rate moves further than would explain the whole error by itself.
                enough = math.log(max(_FASTEST, 1 + math.expm1(error) / share))
                step = min(gain * error, enough, key=abs)
                rates[at] = max(rates[at] * math.exp(step), _FIRST_GUESS[at] * _FASTEST)
                doubts[at] = min(doubts[at] * (1 - gain * share) + _DRIFT, _FIRST_DOUBT[at])
        self._set(rates)

    def review(self, now: float) -> None:
        """Forgets the rates that keep themselves from being corrected.

        A tier that seems slow is avoided, so it is not timed again. A running request that seems
        free takes none of the blame for any error.
        """
        rates = self._rates
        stuck = [at for at in self._untimed if rates[at] > _FIRST_GUESS[at]]
        if self.running < _FIRST_GUESS[_RUNNING]:
            stuck.append(_RUNNING)
        for at in stuck:
            rates[at], self._doubts[at] = _FIRST_GUESS[at], _FIRST_DOUBT[at]
        self._set(rates)
        self._untimed, self.review_at = {_HOST, _PEER}, now + REVIEW_SECONDS

    def _set(self, rates: list[float]) -> None:
        self._rates = rates
        self.request, self.token, self.attention, self.host, self.peer, self.running = rates
