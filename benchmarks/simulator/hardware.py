"""What the simulated pods cost."""

import msgspec


class Hardware(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    limit_seconds: float  # the time to first token that 90% of requests should meet
    block_tokens: int  # what a block of 512 tokens in a trace stands for
    device_tokens: int
    host_tokens: int
    step_tokens: int  # the most that a step computes
    chunk_tokens: int  # and the most of one prompt, unless it is alone
    # The rest is in seconds.
    request: float  # before the engine sees it
    step: float
    token: float
    attention: float  # of a prompt's token to one before it
    decode: float  # for each request in a step
    decode_context: float  # and for each token that the request holds
    host_token: float
    peer_token: float


_KV_BYTES = 144 * 2**10
_GPU_BYTES_A_SECOND = 2.5e12

HARDWARE = {
    "h100": Hardware(
        source=(
            "Qwen3-8B on an H100, worked out from its shape and not measured: 600 TFLOP/s, "
            "2.5 TB/s of GPU memory, 25 GB/s from the host, 70% of 100 Gbit/s from a peer, "
            "55 GiB of device cache and 128 GiB of host cache"
        ),
        limit_seconds=5,
        block_tokens=512,
        device_tokens=55 * 2**30 // _KV_BYTES,
        host_tokens=128 * 2**30 // _KV_BYTES,
        step_tokens=8192,
        chunk_tokens=8192,
        request=0.01,
        step=16.4e9 / _GPU_BYTES_A_SECOND,
        token=16.4e9 / 600e12,
        attention=4 * 4096 * 36 / 600e12,
        decode=16.4e9 / 600e12,
        decode_context=_KV_BYTES / _GPU_BYTES_A_SECOND,
        host_token=_KV_BYTES / 25e9,
        peer_token=_KV_BYTES / 8.75e9,
    ),
    "cpu": Hardware(
        source=(
            "SmolLM2-135M on one core, fitted to single runs of vLLM: 4,112 tokens took 12.5 s "
            "computed, 0.15 s from the device, 0.17 s from the host and 0.28 s from a peer. "
            "The traces' prompts and answers are cut to a sixteenth"
        ),
        limit_seconds=10,
        block_tokens=32,
        device_tokens=9_000,
        host_tokens=46_000,
        step_tokens=256,
        chunk_tokens=128,
        request=0.03,
        step=0.035,
        token=2e-3,
        attention=3.7e-7,
        decode=0.004,
        decode_context=4e-6,
        host_token=5e-6,
        peer_token=2.7e-5,
    ),
}
