from dataclasses import replace
from itertools import count

import pytest

from deployments.reconciler.rollout import Member, Steps, next_steps, steps_together


def roll(old, replicas, slots):
    """Runs an update to its end. Gives the fewest ready pods and the most pods along the way."""
    members, names = [Member(f"old-{n}", current=False) for n in range(old)], count()
    fewest, most = old, old
    for _ in range(50):
        steps = next_steps(members, replicas, slots - len(members))
        leaving = [m.name for m in members if m.retiring]
        members = [replace(m, retiring=m.retiring or m.name in steps.retire) for m in members]
        members += [Member(f"new-{next(names)}", ready=False) for _ in range(steps.add)]
        fewest = min(fewest, sum(m.ready and not m.retiring for m in members))
        most = max(most, len(members))
        members = [replace(m, ready=True) for m in members if m.name not in leaving]
    assert [m.current for m in members] == [True] * replicas
    return fewest, most


@pytest.mark.parametrize("replicas", [1, 2, 5])
def test_with_room_an_update_never_runs_short_and_takes_one_extra_pod(replicas):
    assert roll(replicas, replicas, slots=99) == (replicas, replicas + 1)


@pytest.mark.parametrize("replicas", [1, 2, 5])
def test_without_room_pods_are_replaced_one_at_a_time(replicas):
    assert roll(replicas, replicas, slots=replicas) == (replicas - 1, replicas)


def test_an_update_can_scale_at_the_same_time():
    assert roll(2, 4, slots=99) == (2, 5)
    assert roll(4, 2, slots=99) == (2, 4)


def test_a_failed_new_pod_stops_the_update():
    members = [Member("old", current=False), Member("new", ready=False, failed=True)]
    assert next_steps(members, replicas=2, room=5) == Steps()


def test_scaling_down_gives_up_a_pod_that_is_not_ready_before_a_warm_one():
    members = [Member("a", ready=False), Member("b"), Member("c")]
    assert next_steps(members, replicas=2, room=0) == Steps(retire=("a",))


def test_new_shards_come_only_when_every_old_one_is_gone():
    old = [Member(name, current=False) for name in "ab"]
    assert steps_together(old, replicas=3) == Steps(retire=("a", "b"))
    assert steps_together([replace(old[0], retiring=True)], replicas=3) == Steps()
    assert steps_together([], replicas=3) == Steps(add=3)
    assert steps_together([Member("a")], replicas=0) == Steps(retire=("a",))
