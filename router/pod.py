"""One pod as the router sees it: its health, its present life, and the work that it was given."""

import asyncio
import logging

import msgspec

from inference.index import POD_INFO_PATH, PodInfo
from router.audit import Arrivals, compare_tokens
from router.config import PodAddress, PodState
from router.load import Load
from router.mirror import Copy, Mirror
from router.prompts.predictor import UNPREDICTABLE, Predictor
from router.prompts.registry import Predictors
from router.upstream import PodFailure, Upstream

logger = logging.getLogger(__name__)

CHECK_SECONDS = 1.0
RECHECK_SECONDS = 0.25
# A pod that is short of cores can be slow to answer and still be well.
CHECK_TIMEOUT_SECONDS = 10

# All that decides what a pod makes of a prompt, but for the blocks that it holds.
Kind = tuple[Predictor, str, int]


class Life:
    """What holds from a start of the pod's engine to its end."""

    def __init__(self, info: PodInfo, predictor: Predictor, copy: Copy) -> None:
        self.info = info
        self.predictor = predictor
        self.kind: Kind = predictor, info.namespace, info.host_blocks
        self.copy = copy
        self.arrivals = Arrivals()


class Pod(Load):
    def __init__(
        self, address: PodAddress, secret: str, mirror: Mirror, predictors: Predictors
    ) -> None:
        super().__init__()
        self.name = address.name
        self.draining = address.draining
        self.upstream = Upstream(address.url, secret)
        self.healthy = False
        self.hangs = False  # its last check timed out
        self.life: Life | None = None  # None with the context cache off
        self._mirror = mirror
        self._predictors = predictors
        self._description: bytes | None = None
        self._disagreement: str | None = None
        self._watcher: asyncio.Task[None] | None = None

    def watch(self, *, context_cache: bool) -> None:
        self.unwatch()
        self._watcher = asyncio.create_task(self._keep_checking(context_cache))

    def unwatch(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        self._end_life()

    def state(self) -> PodState:
        counts = self.life.copy.holdings.counts if self.life else {"device": 0, "host": 0}
        return PodState(
            name=self.name,
            healthy=self.healthy,
            in_flight=self.running,
            queued_tokens=self.queued_tokens,
            device_blocks=counts["device"],
            host_blocks=counts["host"],
        )

    def problem(self) -> str | None:
        cause = self._disagreement
        if not cause and self.life and not self._mirror.problem:
            if self.life.copy.unlisted:
                cause = "it does not publish its blocks to Redis"
            elif self.life.arrivals.failing:
                cause = (
                    "the blocks that it stores are not those that the router computes from its "
                    f"tokenizer, chat template and block size ({self.life.info.block_size})"
                )
        if cause and self.healthy and not self.draining:
            return f"Requests to pod {self.name} cannot be routed by cache: {cause}."
        return None

    @property
    def is_indexed(self) -> bool:
        """Whether the blocks that it computes can be expected to show in the index."""
        if not (life := self.life) or self._mirror.problem or self._disagreement:
            return False
        return life.copy.sequence is not None and not life.arrivals.failing

    def has_on_device(self, block: bytes) -> bool:
        life = self.life
        return bool(life and self._mirror.table.holders(block) & life.copy.holdings.device_bit)

    def audit(self) -> None:
        if not (life := self.life):
            return
        holders, holdings = self._mirror.table.holders, life.copy.holdings
        if self._mirror.problem or life.copy.sequence is None:
            life.arrivals.excuse()
        for block in life.arrivals.expected():
            life.arrivals.observe(block, held=bool(holders(block) & holdings.both_bits))

    async def _keep_checking(self, context_cache: bool) -> None:
        while True:
            try:
                async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
                    await self._check(context_cache)
            except (PodFailure, TimeoutError) as failure:
                if self.healthy:
                    logger.warning("Pod %s is down: %s.", self.name, str(failure) or "it is silent")
                self.healthy, self.hangs = False, isinstance(failure, TimeoutError)
                self._end_life()
            else:
                self.hangs = False
                if self.life:
                    await self.life.copy.loaded.wait()
                if not self.healthy:
                    logger.info("Pod %s is ready.", self.name)
                self.healthy = True
            await asyncio.sleep(CHECK_SECONDS if self.healthy else RECHECK_SECONDS)

    async def _check(self, context_cache: bool) -> None:
        status, _ = await self.upstream.fetch("GET", "/health")
        if status != 200:
            raise PodFailure(f"its health check answered {status}")
        if not context_cache:
            return
        status, description = await self.upstream.fetch("GET", POD_INFO_PATH)
        if description != self._description:
            self._end_life()
            self._disagreement = await self._meet(status, description)
            self._description = description
        elif self.life and self._disagreement:
            self._disagreement = await compare_tokens(self.upstream, self.life.predictor)

    async def _meet(self, status: int, description: bytes) -> str | None:
        """Begins a life, or says why it cannot. Either way the pod gets requests."""
        if status != 200:
            return f"{POD_INFO_PATH} answered {status}"
        try:
            info = msgspec.json.decode(description, type=PodInfo)
            predictor = await self._predictors.get(info, self.upstream)
            self.life = Life(info, predictor, self._mirror.follow(info.incarnation))
            self.device_tokens = info.device_blocks * info.block_size
            return await compare_tokens(self.upstream, predictor)
        except UNPREDICTABLE as error:
            return f"the router cannot tokenise as it does ({error})"

    def _end_life(self) -> None:
        if self.life:
            self._mirror.forget(self.life.copy)
        self.life = self._description = self._disagreement = None
