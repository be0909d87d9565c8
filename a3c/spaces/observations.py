"""Observations of any supported space, as one vector and any number of images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from a3c.errors import UsageError
from a3c.spaces.structure import KeyPath, Leaf, categories, label, leaves, pick

MIN_IMAGE_SIDE = 20  # the convolutions need this much; smaller grids go into the vector

type Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Image:
    """One image in an observation: where it is, and how to lay it out and scale it."""

    path: KeyPath
    space: Box
    axes: tuple[int, ...]  # the order that puts a batch's channels last
    shape: tuple[int, int, int]  # height, width, channels
    scale: float  # brings pixels to about [0, 1]

    def encode(self, values: np.ndarray) -> np.ndarray:  # [B, H, W, C]
        """Put a batch's channels last, where convolutions are fastest."""
        return values.transpose(self.axes).reshape(len(values), *self.shape)


def _as_image(path: KeyPath, space: Leaf) -> Image | None:
    if not isinstance(space, Box):
        return None
    is_bytes = space.dtype == np.uint8
    shape = (*space.shape, 1) if len(space.shape) == 2 and is_bytes else space.shape
    axes: tuple[int, ...]
    if len(shape) == 3:
        axes = (2, 3, 1) if shape[0] < shape[2] else (1, 2, 3)
    elif len(shape) == 4:  # stacked frames, which join the channels
        axes = (3, 4, 1, 2) if shape[1] < shape[3] else (2, 3, 1, 4)
    else:
        return None
    height, width, *depth = (shape[axis - 1] for axis in axes)
    if min(height, width) < MIN_IMAGE_SIDE:
        return None
    extent = float(max(abs(float(space.low.min())), space.high.max()))
    scale = 1 / extent if 0 < extent < 1e6 else 1.0
    return Image(
        path, space, (0, *axes[: len(space.shape)]), (height, width, math.prod(depth)), scale
    )


class ObservationCodec:
    """Encodes observations as "vector", float32 [B, size], and "image0"..., [B, H, W, C].

    Discrete values are one-hot. Images of bytes stay bytes. With `wide`, the rest is float64.
    """

    def __init__(self, space: Space, wide: bool = False) -> None:
        self.space, self.wide = space, wide
        self._dtype = np.float64 if wide else np.float32
        self.images: dict[str, Image] = {}
        self.parts: list[tuple[KeyPath, Leaf, slice, tuple[np.ndarray, ...] | None]] = []
        self.size = 0
        one_hot = [np.zeros(0, bool)]
        for path, leaf in leaves(space, "observation"):
            if image := _as_image(path, leaf):
                self.images[f"image{len(self.images)}"] = image
                continue
            table, width = None, int(np.prod(leaf.shape or ()))
            if not isinstance(leaf, Box):
                sizes, starts = categories(leaf)
                table, width = (starts, sizes, sizes.cumsum() - sizes), int(sizes.sum())
            self.parts.append((path, leaf, slice(self.size, self.size + width), table))
            one_hot.append(np.full(width, table is not None))
            self.size += width
        self.one_hot = np.concatenate(one_hot)  # [size] bool
        if not self.size and not self.images:
            raise UsageError(f"the observation space {space} is empty")

    def encode(self, observations: Sequence[Any] | np.ndarray) -> Arrays:
        """Copy a batch of observations, given as one for each environment."""
        count = len(observations)
        vector = np.zeros((count, self.size), self._dtype)
        for path, leaf, columns, table in self.parts:
            values = _stack(observations, path, leaf).reshape(count, -1)
            if table is None:
                vector[:, columns] = values
                continue
            starts, sizes, offsets = table
            indices = _exactly(values, np.int64, path, leaf) - starts
            if ((indices < 0) | (indices >= sizes)).any():
                raise UsageError(f"{label('observation', path)} is outside its space, {leaf}")
            vector[np.arange(count)[:, None], columns.start + offsets + indices] = 1
        arrays = {"vector": vector}
        for name, image in self.images.items():
            pixels = image.encode(_stack(observations, image.path, image.space))
            if is_bytes := image.space.dtype == np.uint8:
                pixels = _exactly(pixels, np.uint8, image.path, image.space)
            arrays[name] = np.array(pixels, np.uint8 if is_bytes else self._dtype)
        return arrays

    def needs_float64(self, observation: Any) -> bool:
        """Whether a Box, or what an observation has in it, is of a type that float32 rounds."""
        return any(
            not np.can_cast(dtype, np.float32)
            for path, leaf in leaves(self.space, "observation")
            if isinstance(leaf, Box) and leaf.dtype != np.uint8
            for dtype in (leaf.dtype, _stack([observation], path, leaf).dtype)
        )


def _exactly(values: np.ndarray, dtype: type, path: KeyPath, leaf: Leaf) -> np.ndarray:
    """Cast whole numbers to `dtype`, or raise UsageError if that would change them."""
    if np.can_cast(values.dtype, dtype):
        return values.astype(dtype, copy=False)
    with np.errstate(invalid="ignore"):
        cast: np.ndarray = values.astype(dtype)
    if (cast != values).any():
        raise UsageError(
            f"{label('observation', path)} has the value {values[cast != values][0]}, which its "
            f"space, {leaf!s:.100}, cannot hold"
        )
    return cast


def _stack(observations: Sequence[Any] | np.ndarray, path: KeyPath, leaf: Leaf) -> np.ndarray:
    try:
        values = np.asarray([pick(each, path) for each in observations] if path else observations)
    except (LookupError, TypeError, ValueError) as error:
        raise UsageError(f"{label('observation', path)} is missing or uneven: {error}") from None
    if values.dtype.kind not in "biuf":
        first = pick(observations[0], path)
        raise UsageError(f"{label('observation', path)} should be real numbers, not {first!r:.80}")
    if values.shape[1:] == leaf.shape:
        return values
    shapes = values.shape[1:], leaf.shape or ()
    if len({tuple(side for side in shape if side != 1) for shape in shapes}) > 1:
        raise UsageError(
            f"{label('observation', path)} has shape {shapes[0]}, but its space has {shapes[1]}"
        )
    return values.reshape(len(values), *shapes[1])
