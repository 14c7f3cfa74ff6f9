"""Puts the scheduler's decision into words, from the same figures and the same scores."""

from typing import cast

from router.insight.config import Choice, PodOffer
from router.pod import Pod
from router.request import Decision
from router.scheduler import Candidate, pick

MOST_OFFERS = 4
_NOTABLY_SOONER = 0.9


def explain(decision: Decision, held_seconds: float, failed: list[str]) -> Choice:
    """`failed` are the pods that the request has already been to."""
    chosen = decision.chosen
    rivals = [each for each in decision.candidates if each is not chosen]
    rivals.sort(key=lambda rival: _score(decision, rival))
    offers = [_offer(decision, each) for each in (chosen, *rivals)[:MOST_OFFERS]]

    sentences = [f"Pod {name} was tried first, and failed." for name in failed]
    if (leader := decision.request.leader) and leader.computed:
        sentences.append("The request waited for another that was computing the same prefix.")
    sentences.append(_reason(decision, rivals))
    enough = (offers[0].predicted_seconds or 0) * _NOTABLY_SOONER
    sooner = [o.pod for o in offers if o.predicted_seconds and o.predicted_seconds < enough]
    if sooner:
        sentences.append(f"Pod {sooner[0]} might start sooner, but would delay others more.")
    return Choice(
        pod=_name(chosen),
        reason=" ".join(sentences),
        held_seconds=held_seconds,
        offers=tuple(offers),
    )


def _reason(decision: Decision, rivals: list[Candidate]) -> str:
    chosen = decision.chosen
    if not rivals:
        return "It is the only pod that could take the request."
    rival = max(rivals, key=lambda each: _saving(decision, each))  # of equals, the best scored
    ours, theirs = _saving(decision, chosen), _saving(decision, rival)
    if ours > theirs:
        return f"It has the best cache hit for the {chosen.tokens:,} tokens: {_hit(chosen)}."
    if ours < theirs:
        handicap = _handicap(decision, rival)
        return f"Pod {_name(rival)} has a better cache hit ({_hit(rival)}), but {handicap}."
    if ours:
        cache = f"Pod {_name(rival)} has as good a cache hit ({_hit(rival)})"
    elif not (chosen.exact or chosen.blocks):
        cache = "The router does not know this prompt's tokens"
    else:
        cache = "No pod has a cache hit that would save time"
    if _score(decision, rival) == _score(decision, chosen):
        return f"{cache}, and the load is even, so it was this pod's turn."
    if ours:
        return f"{cache}, but {_handicap(decision, rival)}."
    return f"{cache}, and the next best, pod {_name(rival)}, {_handicap(decision, rival)}."


def _handicap(decision: Decision, rival: Candidate) -> str:
    load = rival.load
    is_busy = load.running or load.others_running or load in decision.promised
    if not is_busy:
        return "has proved slower"
    is_slower = load.slowness > decision.chosen.load.slowness
    return "is busy and has proved slower" if is_slower else "is busier"


def _hit(candidate: Candidate) -> str:
    match = candidate.match
    tiers = {"on its device": match.device, "in host memory": match.host, "at a peer": match.peer}
    return " and ".join(f"{tokens:,} {where}" for where, tokens in tiers.items() if tokens)


def _saving(decision: Decision, candidate: Candidate) -> float:
    rates, match = decision.rates, candidate.match
    loading = match.host * rates.host + match.peer * rates.peer
    return max(0, rates.computing(0, match.tokens) - loading)


def _score(decision: Decision, candidate: Candidate) -> float:
    return pick([candidate], decision.rates, decision.now, decision.promised, decision.crowd)[2]


def _offer(decision: Decision, candidate: Candidate) -> PodOffer:
    load, rates, now = candidate.load, decision.rates, decision.now
    wait = load.wait(now) + max(0.0, load.others_until - now) + decision.promised.get(load, 0)
    seconds = wait + rates.seconds(candidate.amounts()) * load.slowness
    return PodOffer(
        pod=_name(candidate),
        cached_tokens=candidate.match.tokens,
        peer_tokens=candidate.match.peer,
        queued_tokens=load.queued_tokens,
        running=load.running + load.others_running,
        predicted_seconds=seconds if rates.are_learnt and candidate.exact else None,
    )


def _name(candidate: Candidate) -> str:
    return cast(Pod, candidate.load).name
