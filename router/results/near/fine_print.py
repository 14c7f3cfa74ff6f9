"""Finds the print in a picture, and how small a change to it could be."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_TILE = 16  # pixels
_MARGIN = 8  # of a tile's surroundings, which are measured with it
_WINDOW = _TILE + 2 * _MARGIN
_TILES_AT_ONCE = 256
_LEAST_CONTRAST = 64  # in levels of 255
_PAPER_SHARE = 0.55
_PAPER_NOISE = 32  # the contrast is this many times as much
_LEAST_ROWS, _LEAST_COLUMNS = 6, 4  # less is a speck or a rule


def finest_marks(grey: NDArray[np.uint8], side: int) -> NDArray[np.float32]:
    """For each of side by side regions, the ink in a dot as wide as its strokes.

    Ink is levels times pixels, and infinite where there is no print. Print is whatever stands out
    from an even ground, so twigs against the sky count too.
    """
    padding = [(_MARGIN, _MARGIN + -length % _TILE) for length in grey.shape]
    padded = np.pad(grey, padding, "edge")
    windows = sliding_window_view(padded, (_WINDOW, _WINDOW))[::_TILE, ::_TILE]
    tiles = padded[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN].reshape(len(windows), _TILE, -1, _TILE)
    spread = tiles.max(axis=1).max(axis=2) - tiles.min(axis=1).min(axis=2)
    marks = np.full(spread.shape, np.inf, np.float32)
    marked = np.argwhere(spread >= _LEAST_CONTRAST)
    for start in range(0, len(marked), _TILES_AT_ONCE):
        rows, columns = marked[start : start + _TILES_AT_ONCE].T
        marks[rows, columns] = _marks(windows[rows, columns])
    # A character may reach into the next tile, or stand beside larger ones.
    around = sliding_window_view(np.pad(marks, 1, "edge"), (3, 3)).min(axis=(2, 3))
    for axis, length in enumerate(around.shape):
        around = np.minimum.reduceat(around, np.arange(side) * length // side, axis)
    return np.asarray(around, np.float32)


def _marks(windows: NDArray[np.uint8]) -> NDArray[np.float32]:
    marks = np.full(len(windows), np.inf, np.float32)
    sample = np.sort(windows.reshape(len(windows), -1)[:, ::7].astype(np.int16))
    paper = sample[:, sample.shape[1] // 2, None, None]
    ink = np.abs(windows - paper)
    contrast = ink.max(axis=(1, 2), keepdims=True)
    ink = np.maximum(ink - contrast // _PAPER_NOISE, 0)
    even = np.flatnonzero(np.count_nonzero(ink, axis=(1, 2)) <= (1 - _PAPER_SHARE) * _WINDOW**2)
    ink, contrast = ink[even], contrast[even]

    solid = ink > contrast // 3
    rows, columns = solid.any(axis=2).sum(axis=1), solid.any(axis=1).sum(axis=1)
    edges = sum(np.abs(np.diff(ink, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    stroke = 2 * ink.sum(axis=(1, 2)) / edges  # a stroke has two edges
    printed = (rows >= _LEAST_ROWS) & (columns >= _LEAST_COLUMNS)
    marks[even[printed]] = (contrast.ravel() * stroke**2)[printed]
    return marks
