"""Reads a pair of requests as the endpoint would, and compares them away from the streams."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import msgspec

from router.errors import Refusal
from router.insight.comparison import Side, compare
from router.insight.config import (
    INSPECTED_PATHS,
    TRIAL_TENANT_PREFIX,
    Comparison,
    Objection,
    Pair,
)
from router.prompts.predictor import UNPREDICTABLE
from router.replica import Replica
from router.routes import ROUTES
from router.scrub import scrubbed

# Not the thread for large prompts, where a comparison would keep clients waiting.
_worker = ThreadPoolExecutor(1, thread_name_prefix="inspector")

_NO_TOKENIZER = (
    "The router has no tokenizer. It gets one from a ready pod, and only with the context cache on."
)


async def inspect(replica: Replica, pair: Pair) -> Comparison | Objection:
    route = ROUTES.get(pair.path)
    if not (route and (form := route.form)):
        return Objection("path", f"The path must be one of {', '.join(INSPECTED_PATHS)}.")
    if not (predictor := replica.fleet.predictor()):
        return Objection("", _NO_TOKENIZER)
    snapshot, rates = replica.settings()[0], replica.fleet.traffic.rates

    def read(text: str) -> Side:
        raw = text.removeprefix("\ufeff").encode()
        body = scrubbed(raw, route, snapshot, replica.config.secret, TRIAL_TENANT_PREFIX)
        # A copy, because a chat template can change the values that it is given.
        rendered, tokenise = predictor.spell(form, msgspec.json.decode(msgspec.json.encode(body)))
        return Side(body, rendered, tokenise())

    def work() -> Comparison | Objection:
        sides = []
        for field, text in (("first", pair.first), ("second", pair.second)):
            try:
                sides.append(read(text))
            except (Refusal, *UNPREDICTABLE) as error:
                return Objection(field, f"The {field} request cannot be compared. {_why(error)}")
        return compare(sides[0], sides[1], predictor, form, rates if rates.are_learnt else None)

    return await asyncio.get_running_loop().run_in_executor(_worker, work)


def _why(error: BaseException) -> str:
    if isinstance(error, KeyError):
        return f"It lacks the field {error}, which this route needs."
    if isinstance(error, TypeError | AttributeError | IndexError):
        return f"A field is empty or of the wrong type ({error})."
    return str(error).rstrip(".") + "."
