"""Tries perceptual matching on copies of pictures, which should hit, and on all other pairs."""

import argparse
import itertools
import random
import statistics
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from PIL import Image

from benchmarks.perceptual import pages, photos
from benchmarks.perceptual.copies import copies, saved
from console import environment
from router.results.config import DEFAULT_IMAGE_DISTANCE
from router.results.near.picture import Picture, bands, describe, distance

TARGET = 0.95
_PAGES = 28  # in each half
_LARGE_PHOTOS = 2  # in each half; the others are reduced, to save time
_LONGEST_SIDE = 800
_COLOURS = (("red", "white", "#202020", "green"), ("red", "blue", "black", "#f0f0f0"))

Family = tuple[str, str, Image.Image, dict[str, Image.Image]]  # kind, name, original, versions


@dataclass
class Subject:
    """One distinct picture."""

    kind: str
    name: str
    change: str  # what was done to its family's original
    original: Picture | None
    copies: dict[str, Picture | None]


@dataclass
class Costs:
    describe: list[float] = field(default_factory=list)  # seconds
    verify: list[float] = field(default_factory=list)
    size: list[int] = field(default_factory=list)

    def described(self, data: bytes) -> Picture | None:
        began = time.perf_counter()
        picture = describe(data)
        self.describe.append(time.perf_counter() - began)
        if picture:
            self.size.append(len(msgspec.msgpack.encode(picture)))
        return picture

    def hits(self, asked: Picture | None, stored: Picture | None) -> bool:
        if not (asked and stored and set(bands(asked)) & set(bands(stored))):
            return False
        began = time.perf_counter()
        bits = distance(asked, stored, DEFAULT_IMAGE_DISTANCE)
        self.verify.append(time.perf_counter() - began)
        return bits is not None


def families(files: list[Path], half: int, seeds: Iterator[int]) -> Iterator[Family]:
    large = 0
    for file, seed in zip(files[half::2], seeds, strict=False):
        with Image.open(file) as opened:
            photo = opened.convert("RGB")
        if min(photo.size) < 128:  # an icon
            continue
        if 3e6 < photo.width * photo.height < 6e6 and (large := large + 1) <= _LARGE_PHOTOS:
            yield "Photos of 3-6 megapixels", file.name, photo, photos.versions(photo, seed)
        else:
            photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            yield "Photos and other samples", file.name, photo, photos.versions(photo, seed)
    typefaces = pages.typefaces()
    for seed in itertools.islice(seeds, _PAGES):
        layout = pages.LAYOUTS[seed % len(pages.LAYOUTS)]
        typeface = typefaces[seed % len(typefaces)]
        yield "Pages of text", f"page {seed}", *pages.page(layout, seed, typeface)
    yield "Fine print on a large page", "fine print", *pages.page(pages.FINE_PRINT, next(seeds))
    for colour in _COLOURS[half]:
        yield "Plain colours", colour, Image.new("RGB", (320, 240), colour), {}


def subjects(files: list[Path], half: int, seed: int, costs: dict[str, Costs]) -> Iterator[Subject]:
    draw = random.Random(2 * seed + half)
    seeds = itertools.count(draw.getrandbits(32))
    for kind, name, original, versions in families(files, half, seeds):
        described = costs[kind].described
        for change, image in {"": original, **versions}.items():
            # Where a change is small, a lossy copy could hide it.
            count = 5 if not change else int(change.startswith(("one", "a comma", "a small")))
            made = {how: described(data) for how, data in copies(image, draw, count).items()}
            yield Subject(kind, name, change, described(saved(image)), made)


def false_hits(tried: list[Subject]) -> tuple[int, list[tuple[Subject, Subject]]]:
    """Asks with each file of a picture for every other picture, with no help from buckets.

    The other is stored once from its lossless file, and once from a copy.
    """
    pairs, wrong = 0, []
    for asked in tried:
        files = [picture for picture in (asked.original, *asked.copies.values()) if picture]
        for stored in tried:
            if stored is not asked:
                kept = [stored.original, *stored.copies.values()][:2]
                pairs += (1 + len(asked.copies)) * len(kept)
                if any(
                    distance(file, each, DEFAULT_IMAGE_DISTANCE) is not None
                    for file, each in itertools.product(files, filter(None, kept))
                ):
                    wrong.append((asked, stored))
    return pairs, wrong


def report(tried: list[Subject], costs: dict[str, Costs]) -> None:
    hits: dict[str, list[bool]] = defaultdict(list)
    for one in (subject for subject in tried if not subject.change):
        hits[one.kind] += [costs[one.kind].hits(copy, one.original) for copy in one.copies.values()]
    pairs, wrong = false_hits(tried)
    distinct, fooled = Counter(one.kind for one in tried), Counter(one.kind for one, _ in wrong)

    print("| Kind | Distinct | Copies that hit | False hits | Describe | Verify | Stored |")
    print("|---" * 7 + "|")
    for kind, found in hits.items():
        cost = costs[kind]
        print(
            f"| {kind} | {distinct[kind]} | {sum(found)} of {len(found)} "
            f"({_verdict(statistics.fmean(found) >= TARGET)}) | {fooled[kind]} "
            f"| {_median(cost.describe, 1e3, 'ms')} | {_median(cost.verify, 1e3, 'ms')} "
            f"| {_median(cost.size, 1e-3, 'KB')} |"
        )
    share = statistics.fmean(hit for found in hits.values() for hit in found)
    largest = max(size for cost in costs.values() for size in cost.size)
    print(f"\nTimes and sizes are medians. The largest stored is {largest / 1e3:.0f} KB.")
    print(f"{len(tried)} distinct pictures: {sum(not one.change for one in tried)} originals, and")
    print("versions with", ", ".join(sorted({one.change for one in tried} - {""})) + ".")
    print("Typefaces:", ", ".join(name or "Pillow's" for name in pages.typefaces()) + ".")
    print(f"Copies that hit: {share:.1%}. Target {TARGET:.0%}: {_verdict(share >= TARGET)}.")
    print(f"False hits: {len(wrong)} in {pairs:,} pairs. Target 0: {_verdict(not wrong)}.")
    for asked, stored in wrong:
        print(f"  {asked.name} {asked.change} was taken for {stored.name} {stored.change}")


def _median(values: list[float] | list[int], scale: float, unit: str) -> str:
    return f"{statistics.median(values) * scale:.1f} {unit}" if values else "-"


def _verdict(met: bool) -> str:
    return "met" if met else "missed"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/bench perceptual", description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="*", help="of distinct photos (default: Debian's samples)"
    )
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--seed", type=int, default=0, help="for pages, edits and copies")
    options = parser.parse_args()
    try:
        folders = options.folders or photos.fetch(environment.cache() / "sample-photos")
    except (OSError, subprocess.CalledProcessError) as error:
        parser.error(f"cannot fetch the samples with apt-get ({error}). Name a folder of photos.")
    if not (files := [file for folder in folders for file in photos.files_in(folder)]):
        parser.error("the folders hold no JPEG, PNG or WebP file.")
    costs: dict[str, Costs] = defaultdict(Costs)
    try:
        tried = list(subjects(files, int(options.half == "report"), options.seed, costs))
    except OSError as error:
        parser.error(f"cannot read a photo: {error}")
    report(tried, costs)


if __name__ == "__main__":
    main()
