"""A request that is ready for a pod."""

import msgspec

from router.prompts.predictor import Prompts
from router.request import Witness
from router.routes import Route


class Call(msgspec.Struct):
    route: Route
    payload: bytes  # emptied once the answer begins, so that open streams hold no prompts
    prompts: Prompts
    tenant: str
    signals_first_token: bool  # the answer's first bytes come when the prefill is over
    arrived: float
    witness: Witness | None = None
