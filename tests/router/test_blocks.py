import os
import random

from router.blocks import BlockTable, Matches
from router.scheduler import Match

BLOCKS = [os.urandom(8) for _ in range(10)]


def match(table, holdings, peer_bits=0, host_capacity=100):
    return holdings.match(table.runs(BLOCKS), peer_bits, host_capacity, block_size=1)


def test_a_prefix_is_taken_from_the_device_then_the_host_then_a_peer():
    table = BlockTable()
    pod, peer = table.enrol(), table.enrol()
    table.add(pod, "device", BLOCKS[:2] + BLOCKS[3:4])
    table.add(pod, "host", BLOCKS[:5])
    table.add(peer, "host", BLOCKS[:8])
    table.add(peer, "device", BLOCKS)
    assert match(table, pod) == Match(device=2, host=3)
    assert match(table, pod, peer.host_bit) == Match(device=2, host=3, peer=3)
    assert match(table, pod, peer.host_bit, host_capacity=4) == Match(device=2, host=3, peer=1)


def test_judging_pods_together_gives_what_judging_each_alone_does():
    draw = random.Random(0)
    for _ in range(50):
        table = BlockTable()
        pods = [table.enrol() for _ in range(40)]
        for pod in pods:
            table.add(pod, "device", BLOCKS[: draw.choice((0, 2, 7))])
            table.add(pod, "host", BLOCKS[draw.choice((0, 3)) : draw.choice((0, 5, 10))])
        peer_bits = pods[0].host_bit | pods[-1].host_bit
        together = Matches(table, table.runs(BLOCKS), peer_bits, 6, 1)
        assert [together.of(pod) for pod in pods] == [match(table, p, peer_bits, 6) for p in pods]


def test_nothing_after_a_missing_block_counts():
    table = BlockTable()
    pod = table.enrol()
    table.add(pod, "host", BLOCKS)
    table.remove(pod, "host", BLOCKS[1:2] * 2)
    assert match(table, pod) == Match(host=1)
    assert (pod.counts["host"], len(table)) == (9, 9)


def test_a_new_pod_inherits_nothing_from_a_retired_one_before_or_after_the_sweep():
    table = BlockTable()
    gone, stays = table.enrol(), table.enrol()
    table.add(gone, "device", BLOCKS)
    table.add(stays, "device", BLOCKS[:3])
    table.retire(gone)
    sweep = table.sweep()
    next(sweep)
    early = table.enrol()
    list(sweep)
    late = table.enrol()
    assert late.device_bit == gone.device_bit != early.device_bit
    assert [match(table, pod) for pod in (early, late, stays)] == [Match(), Match(), Match(3)]
    assert len(table) == 3
