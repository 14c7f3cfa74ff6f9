"""Saves a picture again as apps and sites do."""

import io
import random

from PIL import Image

_ENCODINGS = (("JPEG", 50), ("JPEG", 70), ("JPEG", 90), ("WEBP", 80), ("PNG", 0))
_SCALES = (0.5, 0.75, 1, 1.25, 1.5)
_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def saved(image: Image.Image, encoding: str = "BMP", quality: int = 90) -> bytes:
    file = io.BytesIO()
    image.save(file, encoding, quality=quality, method=1, compress_level=0)
    return file.getvalue()


def scaled(image: Image.Image, scale: float, how: Image.Resampling = _FILTERS[1]) -> Image.Image:
    return image.resize((round(image.width * scale), round(image.height * scale)), how)


def copies(image: Image.Image, draw: random.Random, count: int = 5) -> dict[str, bytes]:
    """Five copies use each encoding and each scale once, paired by chance."""
    pairs = zip(draw.sample(_ENCODINGS, count), draw.sample(_SCALES, count), strict=True)
    return {
        f"{encoding} {quality or ''} x{scale}": saved(
            scaled(image, scale, draw.choice(_FILTERS)), encoding, quality
        )
        for (encoding, quality), scale in pairs
    }
