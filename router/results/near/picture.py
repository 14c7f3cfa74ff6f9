"""Tells whether two image files hold one picture, recompressed or resized.

A perceptual hash finds candidates, but cannot see a changed digit. So a small copy of each picture
is kept, and two pictures match only if those agree at every point.
"""

import io
import math
import zlib

import msgspec
import numpy as np
from PIL import Image, ImageOps

from router.results.near.fine_print import finest_marks
from router.results.near.planes import Blur, Levels, gaps, packed, reduced, unpacked

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
MAX_PIXELS = 25_000_000
MIN_SIDE = 32
MAX_STORED_BYTES = 99_000  # only noise needs more
MAX_JPEG_SCANS = 100  # each costs a pass over the whole picture, and encoders write about 10
MAX_ENLARGEMENT = 1.6  # beyond it, the model could read more than it did for the stored answer
MAX_REDUCTION = 4.1

_BANDS = 16
_HASH_SIDE = 64
_WAVES = np.cos(np.outer(np.arange(16), np.arange(_HASH_SIDE) + 0.5) * np.pi / _HASH_SIDE)
_FAINTEST_WAVE = 0.05  # in levels of 255; without it, noise would choose a plain picture's bits

_LUMA_SIDE, _LUMA_STEP = 384, 4  # cells, and levels between those that are kept
_CHROMA_SIDE, _CHROMA_STEP = 96, 2
_REGIONS = 32  # along each side
# Differences are blurred until compression noise is gone: by this many of the smaller picture's
# pixels, and at least enough to even out the steps.
_LUMA_BLUR = 0.8
_CHROMA_BLUR = 4.0
_LEAST_BLUR = 0.55
# What may then be left, in levels. In print it is less, by what a changed character would leave.
_LUMA_TOLERANCE = 16.0
_CHROMA_TOLERANCE = 7.0
_GREY_TOLERANCE = 3.5  # if either has no colour at all, which compression would not add
_BRIGHTNESS_TOLERANCE = 2.0
_MANY_REGIONS, _NOISE_SPREAD = 12, 2
_MARK_SHARE = 0.55  # of a dot: the tail of a comma is little more
_NO_PRINT = 10_000


class Picture(msgspec.Struct, frozen=True, array_like=True, gc=False):
    width: int
    height: int
    hash: bytes  # 256 bits
    brightness: float  # the mean level
    luma: bytes  # planes
    chroma: tuple[bytes, bytes]
    marks: bytes  # for each region, the ink of its finest print, in levels times cells of `luma`


def describe(data: bytes) -> Picture | None:
    """None if the file cannot be read, or has detail too fine to be verified."""
    if (image := _as_the_model_sees(data)) is None:
        return None
    grey = image.convert("L")
    marks = finest_marks(np.asarray(grey), _REGIONS) * (_LUMA_SIDE**2 / math.prod(image.size))
    if _tolerances(marks, (_LEAST_BLUR, _LEAST_BLUR)) is None:
        return None
    luma = reduced(grey, _LUMA_SIDE)
    colours = image.resize((_CHROMA_SIDE, _CHROMA_SIDE), Image.Resampling.BILINEAR)
    blue, red = (
        packed(np.asarray(channel, np.float32), _CHROMA_STEP)
        for channel in colours.convert("YCbCr").split()[1:]
    )
    kept_marks = zlib.compress(marks.clip(max=_NO_PRINT).astype("<f2").tobytes())
    planes = packed(luma, _LUMA_STEP), (blue, red)
    picture = Picture(*image.size, _hash(luma), float(luma.mean()), *planes, kept_marks)
    return picture if len(msgspec.msgpack.encode(picture)) <= MAX_STORED_BYTES else None


def bands(picture: Picture) -> list[bytes]:
    """Hashes that differ in fewer bits than there are bands agree in a whole band."""
    return [bytes([band]) + picture.hash[2 * band : 2 * band + 2] for band in range(_BANDS)]


def distance(asked: Picture, stored: Picture, threshold: int) -> int | None:
    """The bits in which the hashes differ, if `stored`'s answer will do for `asked`."""
    bits = (int.from_bytes(asked.hash) ^ int.from_bytes(stored.hash)).bit_count()
    if bits <= threshold and _sizes_agree(asked, stored) and _copies_agree(asked, stored):
        return bits
    return None


def _as_the_model_sees(data: bytes) -> Image.Image | None:
    """Upright, in RGB and over white, as vLLM loads it."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS or min(image.size) < MIN_SIDE:
            return None
        if image.format in ("JPEG", "MPO"):  # an MPO is a camera's JPEG with previews after it
            if data.count(b"\xff\xda") > MAX_JPEG_SCANS:
                return None
        elif getattr(image, "is_animated", False):
            return None
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "RGB":  # vLLM then ignores a transparent colour
            return image
        if not image.has_transparency_data:
            return image.convert("RGB")
        layer, white = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        white.paste(layer, mask=layer)
    except Exception:  # noqa: BLE001  Pillow has no one error for a damaged file.
        return None
    return white


def _hash(luma: Levels) -> bytes:
    """A bit for each of the 16 by 16 longest cosine waves."""
    levels = reduced(Image.fromarray(luma), _HASH_SIDE)
    bits = _WAVES @ levels @ _WAVES.T > _FAINTEST_WAVE * _HASH_SIDE**2
    # Each band takes a diagonal, since short waves alone are the same in all smooth pictures.
    return np.packbits([np.roll(row, -place) for place, row in enumerate(bits)], axis=0).T.tobytes()


def _sizes_agree(asked: Picture, stored: Picture) -> bool:
    skew = abs(asked.width * stored.height - asked.height * stored.width)
    rounding = max(asked.width, asked.height, stored.width, stored.height)
    return skew <= rounding and 1 / MAX_REDUCTION <= asked.width / stored.width <= MAX_ENLARGEMENT


def _copies_agree(asked: Picture, stored: Picture) -> bool:
    size = min(asked.width, stored.width), min(asked.height, stored.height)
    blur = _blur(_LUMA_BLUR * _LUMA_SIDE, size)
    tolerances = _tolerances(np.minimum(_marks(asked), _marks(stored)), blur)
    if tolerances is None or abs(asked.brightness - stored.brightness) > _BRIGHTNESS_TOLERANCE:
        return False
    apart = gaps(unpacked(asked.luma, _LUMA_STEP), unpacked(stored.luma, _LUMA_STEP), blur)
    worst = apart.reshape(_REGIONS, -1, _LUMA_SIDE).max(axis=1)
    worst = worst.reshape(_REGIONS, _REGIONS, -1).max(axis=2)
    # Compression leaves its noise in many regions. A difference in a few alone is an edit.
    noise = float(np.sort(worst, axis=None)[-_MANY_REGIONS])
    if (worst > tolerances).any() or worst.max() > _LUMA_STEP + _NOISE_SPREAD * noise:
        return False
    grey = any(blue == red for blue, red in (asked.chroma, stored.chroma))
    tolerance = min(_GREY_TOLERANCE, _CHROMA_STEP / 2 + noise) if grey else _CHROMA_TOLERANCE
    blur = _blur(_CHROMA_BLUR * _CHROMA_SIDE, size)
    return all(
        gaps(unpacked(ours, _CHROMA_STEP), unpacked(theirs, _CHROMA_STEP), blur).max() <= tolerance
        for ours, theirs in zip(asked.chroma, stored.chroma, strict=True)
    )


def _blur(reach: float, size: tuple[int, int]) -> Blur:
    return max(_LEAST_BLUR, reach / size[0]), max(_LEAST_BLUR, reach / size[1])


def _marks(picture: Picture) -> Levels:
    marks = np.frombuffer(zlib.decompress(picture.marks), "<f2").astype(np.float32)
    return np.where(marks < _NO_PRINT, marks, np.inf).reshape(_REGIONS, _REGIONS)


def _tolerances(marks: Levels, blur: Blur) -> Levels | None:
    """For each region. None if a changed character could be lost between two steps."""
    across, down = (math.sqrt(width**2 + 1 / 6) for width in blur)  # 1/6 is from the reduction
    peaks = marks * (_MARK_SHARE / (2 * math.pi * across * down))
    return None if peaks.min() < _LUMA_STEP / 2 else np.minimum(peaks, _LUMA_TOLERANCE)
