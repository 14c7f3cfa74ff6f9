"""Renders pages of seeded text, each with versions that differ in one character or word."""

import contextlib
import random
from dataclasses import dataclass

from PIL import Image, ImageDraw, ImageFont

_VOCABULARY = (
    "account amount balance before carried charge credit customer delivery deposit due early fee "
    "for from goods in interest invoice late monthly net of on order paid payment price quarter "
    "rate receipt refund rent returned service shipping tax the to total transfer unit with yearly"
)
_WORDS = _VOCABULARY.split()
_LOOKALIKES = ("86", "38", "56", "08", "17", "98")


@dataclass(frozen=True)
class Layout:
    size: tuple[int, int]
    type_size: int  # in pixels
    paper: str = "white"
    ink: str = "black"


LAYOUTS = (
    Layout((640, 480), 14),
    Layout((600, 800), 12),
    Layout((850, 1100), 16),
    Layout((850, 1100), 20, "#f4efe2", "#404040"),
    Layout((1280, 720), 16, "#1e1e1e", "#d4d4d4"),
    Layout((400, 900), 18),
    Layout((1240, 1754), 24),
)
FINE_PRINT = Layout((2000, 2800), 12)


def typefaces() -> list[str | None]:
    """Pillow's own, and those of DejaVu that are installed, whose commas are harder to see."""
    found: list[str | None] = [None]
    for name in ("DejaVuSans.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf"):
        with contextlib.suppress(OSError):
            ImageFont.truetype(name)
            found.append(name)
    return found


def page(
    layout: Layout, seed: int, typeface: str | None = None
) -> tuple[Image.Image, dict[str, Image.Image]]:
    """A statement of words and sums. A change moves no other character, which would be easy."""
    draw = random.Random(seed)
    (width, height), em = layout.size, layout.type_size
    font = ImageFont.truetype(typeface, em) if typeface else ImageFont.load_default(em)

    def write(image: Image.Image, top: int, words: list[str], figures: str) -> None:
        pen = ImageDraw.Draw(image)
        pen.rectangle((0, top, width, top + em * 3 // 2 - 1), layout.paper)
        pen.text((2 * em, top), " ".join(words), layout.ink, font)
        for place, figure in enumerate(figures):
            pen.text((width - 7 * em + place * round(0.6 * em), top), figure, layout.ink, font)

    original = Image.new("RGB", layout.size, layout.paper)
    most_words = min(12, max(2, (width // em - 10) // 5))
    lines = []
    for top in range(2 * em, height - 3 * em, em * 3 // 2)[:60]:
        words = draw.choices(_WORDS, k=draw.randint(most_words // 2, most_words))
        pair = draw.choice(_LOOKALIKES)
        figures = f"{draw.randint(1, 9)}{pair[0]}{draw.randint(0, 9)}.{draw.randint(100, 999)}"
        lines.append((top, words, figures, pair[1]))
        write(original, top, words, figures)

    top, words, figures, lookalike = draw.choice(lines)
    other_word = draw.choice([word for word in _WORDS if word != words[-1]])
    changes = {
        "one digit": (words, figures[0] + lookalike + figures[2:]),
        "a comma for a point": (words, figures.replace(".", ",")),
        "one word": ([*words[:-1], other_word], figures),
    }
    versions = {name: original.copy() for name in changes}
    for name, (words, figures) in changes.items():
        write(versions[name], top, words, figures)
    return original, versions
