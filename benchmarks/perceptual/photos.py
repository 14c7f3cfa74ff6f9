"""Fetches openly licensed photos, and makes versions of them that are different pictures."""

import random
import subprocess
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageOps

# Debian's packages, and where each keeps its samples. Each states their authors and licences.
PACKAGES = {
    "python3-skimage": "usr/lib/python3/dist-packages/skimage/data",
    "opencv-doc": "usr/share/doc/opencv-doc/examples/data",
    "mate-backgrounds": "usr/share/backgrounds/mate/nature",
    "lomiri-wallpapers-16.04": "usr/share/backgrounds",
}
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_NOT_PICTURES = ("truncated.jpg", "chessboard_RGB.png")  # damaged on purpose; a duplicate


def fetch(folder: Path) -> list[Path]:
    """Unpacks the packages into `folder`, installing nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    for package, samples in PACKAGES.items():
        if not files_in(folder / samples):
            subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
            archive = next(folder.glob(f"{package}_*.deb"))
            subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
            archive.unlink()
    return [folder / samples for samples in PACKAGES.values()]


def files_in(folder: Path) -> list[Path]:
    files = (file for file in folder.glob("*") if file.name not in _NOT_PICTURES)
    return sorted(file for file in files if file.suffix.lower() in _SUFFIXES)


def versions(photo: Image.Image, seed: int) -> dict[str, Image.Image]:
    draw = random.Random(seed)
    width, height = photo.size
    small = max(6, min(photo.size) // 40)
    em = max(14, small)
    left, top = draw.randrange(em, width - 2 * em), draw.randrange(height - 2 * em)
    ground = photo.crop((left, top, left + em, top + em)).convert("L")
    dark = np.asarray(ground).mean() < 128

    dotted = photo.copy()
    colour = "#d8b060" if dark else "#504080"
    ImageDraw.Draw(dotted).ellipse((left, top, left + small, top + small), colour)

    def captioned(caption: str) -> Image.Image:
        image, ink = photo.copy(), "white" if dark else "black"
        ImageDraw.Draw(image).text((left - em, top), caption, ink, font_size=em)
        return image

    made = {
        "a small object": dotted,
        "a caption": captioned("$48"),
        "one digit of that caption": captioned("$43"),
        "a crop of 2%": photo.crop((width // 50, height // 50, width, height)),
        "a mirror": ImageOps.mirror(photo),
        "greyscale": photo.convert("L").convert("RGB"),
        "another aspect ratio": photo.resize((width * 19 // 20, height)),
    }
    # Not the same picture again: a digit in the colour of its ground, the mirror of a symmetrical
    # picture, or the greyscale of one that is grey but for the fringes of its letters.
    if _widest_gap(made["a caption"], made["one digit of that caption"]) < 64:
        del made["one digit of that caption"]
    for name in ("a mirror", "greyscale"):
        if _widest_gap(made[name].reduce(8), photo.reduce(8)) < 8:
            del made[name]
    return made


def _widest_gap(one: Image.Image, other: Image.Image) -> int:
    return int(np.asarray(ImageChops.difference(one, other)).max())
