from collections.abc import Iterable
from typing import Any

from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request


class Negotiation(DefaultContentNegotiation):
    """Where there is only JSON, neither Accept nor ?format= can turn a call into an error.

    A scraper may accept only text and a reader only events, which their views write themselves.
    """

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> Any:
        first, *others = renderers
        if others:
            return super().select_renderer(request, [first, *others], format_suffix)
        return first, first.media_type
