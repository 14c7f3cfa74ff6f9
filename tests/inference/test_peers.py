import os
import socket
import time

import pytest

from benchmarks.pods import own_address
from inference.peers import pool as pool_module
from inference.peers.pool import HostPool
from inference.peers.pull import pull
from inference.peers.server import PeerServer
from inference.peers.wire import KEY_BYTES, NONCE_BYTES, BrokenExchange, Credentials
from tests.support.pods import Peer

CREDENTIALS = Credentials("a long and random secret", "namespace")
BLOCK_BYTES = 4 * 2**20
KEYS = [os.urandom(KEY_BYTES) for _ in range(7)]


def empty_pool(block_bytes=BLOCK_BYTES):
    return HostPool(memoryview(bytearray(len(KEYS) * block_bytes)), block_bytes)


def pull_from(peer, pool, credentials=CREDENTIALS, seconds=30):
    """Asks for every key, into slots in the opposite order."""
    wanted = list(zip(KEYS, reversed(range(len(KEYS))), strict=True))
    return pull(peer.address, credentials, pool, wanted, time.monotonic() + seconds)


def contents(pool):
    return [bytes(pool.slot(slot)) for slot in reversed(range(len(KEYS)))]


@pytest.fixture(params=[1, 3], ids=["one connection", "three connections"])
def cores(request, monkeypatch, patient_peers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(request.param)))


def test_blocks_arrive_in_their_slots_and_the_secret_is_never_sent(cores):
    pool = empty_pool()
    with Peer(CREDENTIALS, KEYS, BLOCK_BYTES) as peer:
        assert pull_from(peer, pool) == len(KEYS)
    assert contents(pool) == peer.blocks
    assert KEYS[0] in peer.heard
    assert CREDENTIALS.secret.encode() not in peer.heard


@pytest.mark.parametrize("evicted", [0, 1, 4, 6])
def test_a_pull_ends_at_the_first_block_that_the_peer_no_longer_holds(cores, evicted):
    pool = empty_pool()
    with Peer(CREDENTIALS, KEYS, BLOCK_BYTES) as peer:
        peer.pool.release(KEYS[evicted])
        assert pull_from(peer, pool) == evicted
    assert contents(pool)[:evicted] == peer.blocks[:evicted]


@pytest.mark.parametrize("fault", ["closes_early", "sends_a_wrong_byte", "evicts_while_sending"])
def test_a_spoiled_transfer_fails(cores, fault):
    with Peer(CREDENTIALS, KEYS, BLOCK_BYTES, fault) as peer, pytest.raises(BrokenExchange):
        pull_from(peer, empty_pool())


def test_a_stalled_peer_is_given_up_before_the_deadline():
    with (
        Peer(CREDENTIALS, KEYS, BLOCK_BYTES, "stalls") as peer,
        pytest.raises(TimeoutError, match="nothing moved"),
    ):
        pull_from(peer, empty_pool(), seconds=600)


def test_a_trickling_peer_meets_the_deadline_and_nothing_is_written_afterwards():
    pool = empty_pool()
    with Peer(CREDENTIALS, KEYS, BLOCK_BYTES, "trickles") as peer:
        with pytest.raises(TimeoutError, match="deadline"):
            pull_from(peer, pool, seconds=1)
        at_failure = contents(pool)
        time.sleep(0.3)
        assert contents(pool) == at_failure


@pytest.mark.parametrize(
    ("credentials", "block_bytes"),
    [
        (Credentials("another secret", CREDENTIALS.namespace), 4096),
        (Credentials(CREDENTIALS.secret, "another namespace"), 4096),
        (CREDENTIALS, 8192),
    ],
)
@pytest.mark.usefixtures("patient_peers")
def test_a_pod_with_another_secret_namespace_or_block_size_gets_nothing(credentials, block_bytes):
    pool = empty_pool(block_bytes)
    with Peer(CREDENTIALS, KEYS, 4096) as peer:
        with pytest.raises((BrokenExchange, ConnectionError)):
            pull_from(peer, pool, credentials)
        assert not any(b"".join(contents(pool)))
        assert pull_from(peer, empty_pool(4096)) == len(KEYS)


@pytest.mark.usefixtures("patient_peers")
def test_a_recorded_request_is_worth_nothing_on_another_connection():
    with Peer(CREDENTIALS, KEYS, 4096) as peer:
        pull_from(peer, empty_pool(4096))
        with socket.create_connection(peer.address, 10) as replay:
            assert len(replay.recv(NONCE_BYTES, socket.MSG_WAITALL)) == NONCE_BYTES
            replay.sendall(bytes(peer.heard))
            assert replay.recv(1) == b""


def test_a_caller_that_says_nothing_is_dropped():
    address = own_address()[:2]
    server = PeerServer(address, CREDENTIALS, empty_pool(4096))
    with socket.create_connection(address, 30) as silent:
        assert len(silent.makefile("rb").read()) == NONCE_BYTES
    server.close()


def test_a_block_that_leaves_and_returns_while_it_is_read_is_not_vouched_for(monkeypatch):
    pool = empty_pool(4096)
    pool.hold(KEYS[0], 0)

    def checksum_during_eviction(block):
        pool.release(KEYS[0])
        pool.hold(KEYS[0], 0)
        return b"of a half-written slot"

    monkeypatch.setattr(pool_module, "checksum", checksum_during_eviction)
    assert pool.read(KEYS[0]) is None
