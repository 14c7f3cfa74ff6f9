"""Spares a pod of one rank the ports of torch's process groups, which take no secret."""

import functools
from collections.abc import Callable
from typing import Any

import torch.distributed
import torch.testing._internal.distributed.fake_pg  # registers the backend


def open_no_ports() -> None:
    """Gloo listens even in a group of one, where every collective gives back what it was given.

    That is what torch's `fake` backend does, without a socket.
    """
    for name in ("init_process_group", "new_group"):
        setattr(torch.distributed, name, _alone(getattr(torch.distributed, name)))


def _alone(make_group: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make_group)
    def make_alone(*args: Any, **kwargs: Any) -> Any:
        return make_group(*args, **kwargs | {"backend": torch.distributed.Backend.FAKE})

    return make_alone
