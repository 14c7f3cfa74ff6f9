"""What the simulated pods cost."""

import msgspec

from inference.config.command import BLOCK_TOKENS


class Hardware(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    limit_seconds: float  # the time to first token that 90% of requests should meet
    block_tokens: int  # what a block of 512 tokens in a trace stands for
    device_tokens: int
    host_tokens: int
    step_tokens: int  # the most prompt tokens that a step computes
    shortest_first: bool  # or else prompts are computed in the order that they came
    # The rest is in seconds.
    request: float  # before the engine sees it
    request_token: float = 0
    step: float
    shortest_prefill_step: float = 0  # a GPU computes while its kernels are still being launched
    token: float
    attention: float  # of a prompt's token to one before it
    decode: float  # for each request in a step
    decode_context: float  # and for each token that the request holds
    host: float = 0
    host_token: float
    peer: float = 0
    peer_token: float

    def computing(self, start: int, end: int) -> float:
        return (end - start) * (self.token + self.attention * (start + end) / 2)


_KV_BYTES = 144 * 2**10
_GPU_BYTES_A_SECOND = 2.5e12

# Fitted to the times that `bin/bench tiers` gave, which are in docs/performance.md.
HARDWARE = {
    "h100": Hardware(
        source=(
            "Qwen3-8B's shape on an H100, with 55 GiB of device cache and 128 GiB of host cache. "
            "Prefills and loads are fitted to single requests on real pods. Decoding is not "
            "measured, and is worked out from 2.5 TB/s of GPU memory"
        ),
        limit_seconds=5,
        block_tokens=512,
        device_tokens=55 * 2**30 // _KV_BYTES,
        host_tokens=128 * 2**30 // _KV_BYTES,
        step_tokens=8192,
        shortest_first=False,
        request=0.005,
        request_token=1.3e-6,
        step=16.4e9 / _GPU_BYTES_A_SECOND,
        shortest_prefill_step=0.052,
        token=2.23e-5,
        attention=9.8e-10,
        decode=2.23e-5,
        decode_context=_KV_BYTES / _GPU_BYTES_A_SECOND,
        host=0.007,
        host_token=3.1e-6,
        peer=0.018,
        peer_token=1.18e-5,
    ),
    "cpu": Hardware(
        source=(
            "SmolLM2-135M on one core, fitted to real pods. The traces' prompts and answers are "
            f"cut to {BLOCK_TOKENS['cpu']} tokens for every 512"
        ),
        limit_seconds=10,
        block_tokens=BLOCK_TOKENS["cpu"],
        device_tokens=8192,
        host_tokens=32_768,
        step_tokens=128,
        shortest_first=True,
        request=0.05,
        step=0.04,
        token=3e-3,
        attention=1.8e-6,
        decode=3e-3,
        decode_context=8e-6,
        host_token=4.3e-6,
        peer_token=9.3e-6,
    ),
}
