"""The peer protocol under any damage, and a pod's counters in any order."""

import contextlib
import os
import socket
import threading
import time
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.pods import own_address
from inference.counters import parse_counters
from inference.peers import server
from inference.peers.pool import HostPool
from inference.peers.pull import pull
from inference.peers.wire import KEY_BYTES, NONCE_BYTES, BrokenExchange, Credentials
from tests.support.fuzzing import damaged

CREDENTIALS = Credentials("a long and random secret", "namespace")
BLOCK_BYTES = 40
BLOCKS = {bytes([n]) * KEY_BYTES: os.urandom(BLOCK_BYTES) for n in range(6)}
HELD = list(BLOCKS)[:4]


@pytest.fixture(scope="module")
def holder():
    pool = HostPool(memoryview(bytearray().join(BLOCKS.values())), BLOCK_BYTES)
    for slot, key in enumerate(HELD):
        pool.hold(key, slot)
    address = own_address()[:2]
    # So that a machine that stands still is not taken for a peer that does.
    with contextlib.ExitStack() as stack:
        for module in ("server", "wire", "pull"):
            stack.enter_context(mock.patch(f"inference.peers.{module}.STALL_SECONDS", 60))
        stack.callback(server.PeerServer(address, CREDENTIALS, pool).close)
        yield address


def pulled(address, keys):
    pool = HostPool(memoryview(bytearray(len(keys) * BLOCK_BYTES)), BLOCK_BYTES)
    wanted = [(key, slot) for slot, key in enumerate(keys)]
    count = pull(address, CREDENTIALS, pool, wanted, time.monotonic() + 60)
    return [bytes(pool.slot(slot)) for slot in range(count)]


@given(st.lists(st.sampled_from(list(BLOCKS)), min_size=1, max_size=8))
def test_a_pull_gives_exactly_the_leading_blocks_that_are_held(holder, keys):
    count = next((place for place, key in enumerate(keys) if key not in HELD), len(keys))
    assert pulled(holder, keys) == [BLOCKS[key] for key in keys[:count]]


@contextlib.contextmanager
def relay(holder, spoil):
    """Passes one exchange on, with the holder's reply spoilt."""

    def carry():
        with listener.accept()[0] as puller, socket.create_connection(holder) as upstream:
            puller.sendall(upstream.recv(NONCE_BYTES, socket.MSG_WAITALL))
            upstream.sendall(puller.recv(36 + len(HELD) * KEY_BYTES, socket.MSG_WAITALL))
            puller.sendall(spoil(upstream.makefile("rb").read()))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=carry)
        thread.start()
        yield listener.getsockname()
        thread.join()


@given(st.integers(0, 20 + len(HELD) * (BLOCK_BYTES + 16) - 1), st.integers(0, 255))
def test_a_reply_that_is_cut_or_changed_at_any_byte_fails_the_pull(holder, place, flip):
    def spoil(reply):
        rest = bytes([reply[place] ^ flip]) + reply[place + 1 :] if flip else b""
        return reply[:place] + rest

    with relay(holder, spoil) as address, pytest.raises(BrokenExchange):
        pulled(address, HELD)


@given(st.binary(max_size=200))
def test_bytes_without_the_secret_get_only_a_nonce_and_harm_no_later_pull(holder, data):
    heard = b""
    with socket.create_connection(holder, 60) as stranger, contextlib.suppress(OSError):
        stranger.sendall(data)
        stranger.shutdown(socket.SHUT_WR)
        while piece := stranger.recv(4096):
            heard += piece
    assert len(heard) <= NONCE_BYTES
    assert pulled(holder, HELD[:1]) == [BLOCKS[HELD[0]]]


CACHED = "vllm:prompt_tokens_cached_by_source_total"


@given(
    st.lists(st.tuples(st.sampled_from(["device", "host", "p2p"]), st.integers(0, 2**40))),
    st.text(),
)
def test_counters_add_up_whatever_the_model_is_called(samples, name):
    label = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    lines = [f'{CACHED}{{model_name="{label}",source="{s}"}} {float(n)}\n' for s, n in samples]
    counters = parse_counters("life", "".join(lines))
    sums = [sum(n for s, n in samples if s == source) for source in ("device", "host", "p2p")]
    assert [counters.device, counters.host, counters.peer] == sums


METRICS = f'{CACHED}{{source="host"}} 7.0\nvllm:num_requests_running{{engine="0"}} 2\n'.encode()


@given(damaged(METRICS, pieces=(b"NaN", b"+Inf", b"e999", b'"', b"{", b"\\", b"=", b" ")))
@example(METRICS.replace(b"7.0", b"7e999"))
def test_damaged_metrics_are_read_or_are_a_value_error(data):
    with contextlib.suppress(ValueError):
        assert parse_counters("life", data.decode(errors="replace")).incarnation == "life"
