"""Has a pod answer a miss, or joins the identical call that is under way."""

from collections.abc import Awaitable, Callable
from typing import Any

from router.errors import Refusal
from router.relay import relay
from router.results.cache import Cache
from router.results.flight import Flight, Outcome
from router.results.forms.manner import Manner
from router.results.inquiry import Inquiry
from router.results.policy import Policy

_MOST_FLIGHT_TAGS = 48

# Checks, masks and stores a flight's answer before its riders get the end of it.
Settle = Callable[[Flight, Outcome], Awaitable[None]]


async def join(cache: Cache, inquiry: Inquiry, key: bytes, manner: Manner) -> Outcome | None:
    """None if there is no such call, or if it failed before this request was sent anything."""
    flight = cache.flights.get(key)
    if not (flight and flight.is_open) or inquiry.wants_new or len(flight.tags) > _MOST_FLIGHT_TAGS:
        return None
    # It began before an invalidation or a change of rules that this request has come after.
    if flight.demands != cache.policy.demands:
        return None
    flight.tags.update(inquiry.tags)
    unshared = inquiry.exchange.more_headers
    inquiry.mark_collapsed()
    # It keeps its body meanwhile, in case it must make the call itself.
    outcome = await cache.intake.bounded(
        inquiry.tenant, inquiry.size, flight.ride, inquiry.exchange, manner
    )
    if isinstance(outcome, Outcome) and (inquiry.exchange.answered or outcome.is_whole):
        return outcome
    inquiry.exchange.more_headers = unshared
    return None


async def lead(
    cache: Cache,
    inquiry: Inquiry,
    policy: Policy,
    key: bytes | None,
    body: dict[str, Any],
    manner: Manner,
    settle: Settle,
) -> Outcome:
    """Others can join it under `key`. Raises Refusal as the relay does."""

    async def work(flight: Flight) -> None:
        call = await cache.intake.prepare(
            body, inquiry.size, inquiry.route, inquiry.tenant, inquiry.exchange.arrived
        )
        body.clear()  # so that open streams hold no prompts
        await relay(cache.fleet, call, policy.snapshot.max_retries, flight)
        if (outcome := flight.outcome()).is_whole:
            await settle(flight, outcome)

    def land(_: object) -> None:
        if key and cache.flights.get(key) is flight:
            del cache.flights[key]

    flight = Flight(inquiry.route, Manner.of(body) or Manner(), policy)
    flight.tags.update(inquiry.tags)
    flight.start(work).add_done_callback(land)
    if key:
        cache.flights[key] = flight
    outcome = await flight.ride(inquiry.exchange, manner)
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome
