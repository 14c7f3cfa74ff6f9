"""Small square copies of one channel of a picture, and how two of them differ."""

import io
import math
import zlib

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Levels = NDArray[np.float32]
Blur = tuple[float, float]  # standard deviations across and down, in cells

_HEADROOM = 64  # levels below black and above white, which a sharp filter reaches at edges
_MOST_FADING = 0.1  # of the contrast
_MOST_SOFTENING = 0.4  # times the blur's variance


def reduced(channel: Image.Image, side: int) -> Levels:
    """Square whatever the picture's shape, so that any two can be laid together."""
    return np.asarray(channel.convert("F").resize((side, side), Image.Resampling.LANCZOS))


def packed(levels: Levels, step: float) -> bytes:
    file = io.BytesIO()
    steps = np.rint((levels + _HEADROOM) / step).clip(0, 255)
    # Runs are nearly all that repeats in a plane, and looking for more takes three times as long.
    Image.fromarray(steps.astype(np.uint8)).save(file, "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()


def unpacked(plane: bytes, step: float) -> Levels:
    return np.asarray(Image.open(io.BytesIO(plane), formats=["PNG"]), np.float32) * step - _HEADROOM


def gaps(ours: Levels, theirs: Levels, blur: Blur) -> Levels:
    """How far apart they are at each cell, beyond what resizing does to a whole picture.

    Resizing makes every edge a little softer or harder, and thin strokes paler. A least-squares
    fit takes that out. Its limits keep it from explaining away the only mark on a blank page.
    """
    difference = _blurred(ours - theirs, blur)
    both = (ours + theirs) / 2
    shared = _blurred(both - both.mean(), blur)
    wider = np.pad(shared, 1, "edge")
    effects = np.stack([shared, np.diff(wider[1:-1], 2, 1), np.diff(wider[:, 1:-1], 2, 0)])
    effects = effects.reshape(len(effects), -1)
    # einsum, unlike a matrix product, starts no threads.
    products = np.einsum("in,jn->ij", effects, effects)
    weights = np.linalg.lstsq(products, np.einsum("in,n->i", effects, difference.ravel()))[0]
    limits = np.array([_MOST_FADING, *(_MOST_SOFTENING * width**2 for width in blur)], np.float32)
    explained = np.einsum("i,in->n", weights.clip(-limits, limits), effects)
    return np.asarray(np.abs(difference - explained.reshape(difference.shape)))


def _blurred(levels: Levels, blur: Blur) -> Levels:
    for width in reversed(blur):
        reach = math.ceil(2.5 * width)
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) / width) ** 2)
        padded = np.pad(levels, ((reach, reach), (0, 0)))
        total = np.zeros(levels.shape, np.float32)
        for shift, weight in enumerate(weights / weights.sum()):
            total += weight * padded[shift : shift + len(levels)]
        levels = np.ascontiguousarray(total.T)
    return levels
