"""Has the pods that stay take over what only a leaving pod holds."""

import contextlib
from collections.abc import Sequence

from deployments.models import Pod
from inference.client import PodClient, PodUnreachable

_MOST_HEIRS = 4


def hand_off(giver: Pod, heirs: Sequence[Pod], leaving: Sequence[Pod]) -> bool:
    """Says whether it is over. Heirs take turns, so that no two take the same block.

    They remember what they have done, so each pass simply asks them all again.
    """
    secret = giver.service.secret
    try:
        info = PodClient(giver.url, secret).info()
    except PodUnreachable:
        return True
    names = [pod.name for pod in leaving]
    for heir in heirs[: _MOST_HEIRS if info.host_blocks else 0]:
        with contextlib.suppress(PodUnreachable):
            if not PodClient(heir.url, secret).inherit(info.incarnation, names):
                return False
    return True
