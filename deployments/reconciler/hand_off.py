"""Has the pods that stay take over what only a leaving pod holds."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from deployments.models import Pod
from deployments.runtimes.registry import url_of
from inference.client import MOST_HEIRS, PodClient, PodSlow, PodUnreachable

# A busy pod may miss a call. One that hangs must not hold up the update for long.
_PATIENCE = timedelta(minutes=2)


def hand_off(giver: Pod, heirs: Sequence[Pod], leaving: Sequence[Pod]) -> bool:
    """Says whether it is over. Heirs take turns, so that no two take the same block.

    They remember what they have done, so each pass simply asks them all again.
    """
    secret, names = giver.service.secret, [pod.name for pod in leaving]
    try:
        info = PodClient(url_of(giver), secret).info()
        return not info.host_blocks or all(
            PodClient(url_of(heir), secret).inherit(info.incarnation, names)
            for heir in heirs[:MOST_HEIRS]
        )
    except PodSlow:
        return not giver.retiring_since or timezone.now() - giver.retiring_since > _PATIENCE
    except PodUnreachable:
        return True
