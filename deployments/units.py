"""Sizes and durations, as people type and read them."""

import re
import unicodedata
from decimal import Decimal

KIB, MIB, GIB, TIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40

_LARGEST_SIZE = 1024 * TIB
_SIZES = {"TiB": TIB, "GiB": GIB, "MiB": MIB, "KiB": KIB}
_SIZES |= {"TB": 10**12, "GB": 10**9, "MB": 10**6, "KB": 10**3, "B": 1}
_SIZE_SPELLINGS = {unit.lower(): factor for unit, factor in _SIZES.items()} | {
    unit[:length].lower(): factor
    for unit, factor in _SIZES.items()
    for length in (1, 2)
    if "i" in unit
}
_DURATIONS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION_SPELLINGS = _DURATIONS | {
    word + plural: _DURATIONS[word[0]]
    for word in ("day", "hour", "hr", "minute", "min", "second", "sec")
    for plural in ("", "s")
}
_QUANTITY = re.compile(r"(\d{1,18}(?:\.\d{0,9})?|\.\d{1,9})\s*([a-z]+)")


def _parse(value: object, units: dict[str, int], examples: str) -> int:
    # Chinese and Japanese keyboards type full-width letters.
    text = unicodedata.normalize("NFKC", value) if isinstance(value, str) else ""
    match = _QUANTITY.fullmatch(text.strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f"Write a number and a unit, such as {examples}.")
    return int(Decimal(match[1]) * units[match[2]])


def parse_size(value: object) -> int:
    # A small bare number is more likely a forgotten unit than a count of bytes.
    is_bytes = isinstance(value, int) and value >= MIB
    size = _parse(f"{value}B" if is_bytes else value, _SIZE_SPELLINGS, "512MiB or 1.5GiB")
    if size > _LARGEST_SIZE:
        raise ValueError(f"The most is {write_size(_LARGEST_SIZE)}.")
    return size


def parse_duration(value: object) -> int:
    if isinstance(value, str) and value.rstrip().endswith("M"):
        raise ValueError("M could mean minutes or months. Write 10m for minutes, or 30d for days.")
    return _parse(value, _DURATION_SPELLINGS, "30s, 10m or 1h")


def _write(amount: int, units: dict[str, int]) -> str:
    exact = (
        f"{Decimal(amount) / factor:f}{unit}"
        for unit, factor in units.items()
        if amount * 4 % factor == 0 and (amount >= factor or factor == 1)
    )
    return min(exact, key=len)


def write_size(size: int) -> str:
    """The shortest text that parses back to exactly this size."""
    return _write(size, _SIZES)


def write_duration(seconds: int) -> str:
    return _write(seconds, _DURATIONS)


def show_size(size: float) -> str:
    """A rounded size, for reading."""
    if size >= TIB:
        return f"{size / TIB:,.1f} TiB"
    if size >= GIB:
        return f"{size / GIB:,.1f} GiB"
    if size >= MIB:
        return f"{size / MIB:.0f} MiB"
    if size >= KIB:
        return f"{size / KIB:.4g} KiB"
    return f"{size:.0f} B" if size else "0"


def show_duration(seconds: float) -> str:
    """A rounded duration, for reading."""
    for unit, factor in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= factor:
            return f"{seconds // factor:.0f} {unit}"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def round_down(size: int) -> int:
    """The nearest size below that is pleasant to type."""
    step = 256 * MIB if size >= 4 * GIB else 16 * MIB if size >= 256 * MIB else MIB
    return max(0, size // step * step)


def round_up(size: int) -> int:
    return -(-size // MIB) * MIB
