"""What vLLM leaves open about images: its encoder's cache has no salt, and pixels no total."""

import contextlib
import functools
import hashlib
import io
from contextvars import ContextVar
from typing import Any

from PIL.Image import DecompressionBombError
from vllm.multimodal.image import open_image
from vllm.multimodal.media import connector
from vllm.multimodal.media.image import ImageMediaIO
from vllm.v1.engine.input_processor import InputProcessor

# A pixel takes four bytes once it is decoded, and a file of 20 KB can hold this many.
MOST_PIXELS = 150_000_000

_pixels: ContextVar[list[int]] = ContextVar("pixels")  # of each of the request's images


def begin_request() -> None:
    _pixels.set([])


class _CountedImage(ImageMediaIO):
    """vLLM makes one for each image in the request's task, and then calls it in a thread."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pixels = _pixels.get([])

    def load_bytes(self, data: bytes) -> Any:
        with contextlib.suppress(OSError):  # vLLM words that error
            self._pixels.append(_count_pixels(data))
        if sum(self._pixels) > MOST_PIXELS:
            raise ValueError(
                f"A request's images may have {MOST_PIXELS:,} pixels together. Send smaller ones."
            )
        return super().load_bytes(data)


def _count_pixels(data: bytes) -> int:
    try:
        width, height = open_image(io.BytesIO(data)).size
    except DecompressionBombError:
        return MOST_PIXELS + 1
    return int(width * height)


def guard_images() -> None:
    """Call it before the engine is built."""
    connector.ImageMediaIO = _CountedImage
    process = InputProcessor.process_inputs

    @functools.wraps(process)
    def process_with_salt(*args: Any, **kwargs: Any) -> Any:
        request = process(*args, **kwargs)
        for media in request.mm_features or ():
            salted = f"{media.identifier} {request.cache_salt}"
            media.identifier = hashlib.sha256(salted.encode()).hexdigest()
        return request

    InputProcessor.process_inputs = process_with_salt
