"""The network for a grid that is too small to be an image, such as a board or a game's tiles."""

import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor, nn

from a3c.errors import UsageError
from a3c.networks.agent import Tensors
from a3c.networks.architecture import Architecture
from a3c.networks.encoders import Inputs
from a3c.networks.layers import orthogonal
from a3c.spaces.observations import MIN_IMAGE_SIDE

FILTERS, KERNEL = 16, 3
LEAST_SIDE = 5  # of a grid that gets this network unasked


class Grid(Architecture):
    """One convolution and a dense layer, as in MinAtar (Young and Tian, arXiv 1903.03176)."""

    standardizes = False  # each cell's own scale would keep a filter from serving them all

    @staticmethod
    def suits(space: Space) -> bool:
        """Whether an observation is a small grid with a flag for each kind of thing in a cell."""
        if not isinstance(space, Box) or len(space.shape) != 3 or space.low.dtype.kind == "f":
            return False
        flags, sides = space.low.min() == 0 and space.high.max() == 1, _sides(space.shape)
        return bool(flags) and all(LEAST_SIDE <= side < MIN_IMAGE_SIDE for side in sides)

    def encoder(self, inputs: Inputs) -> tuple[nn.Module, int]:
        space, width = inputs.codec.space, self.width(inputs)
        fits = isinstance(space, Box) and len(space.shape) == 3 and not inputs.codec.images
        if not fits or min(_sides(space.shape or ())) < KERNEL:
            raise UsageError(
                f"--model grid needs one Box of three axes, with {KERNEL} to {MIN_IMAGE_SIDE - 1} "
                f"cells a side, and this task has {space!s:.200}"
            )
        return GridEncoder(space.shape or (), inputs, width), width


class GridEncoder(nn.Module):
    """Reads the grid out of the vector. Stacked frames are more channels."""

    def __init__(self, shape: tuple[int, ...], inputs: Inputs, width: int) -> None:
        super().__init__()
        self.shape, self.cells = (inputs.frames, *shape), inputs.size - inputs.extra
        self.axes = (0, 3, 4, 1, 2) if _channels_first(shape) else (0, 2, 3, 1, 4)
        rows, columns = _sides(shape)
        self.convolution = orthogonal(nn.Conv2d(self.cells // (rows * columns), FILTERS, KERNEL))
        features = FILTERS * (rows - KERNEL + 1) * (columns - KERNEL + 1)
        self.dense = orthogonal(nn.Linear(features + inputs.extra, width))

    def forward(self, inputs: Tensors) -> Tensor:
        vector = inputs["vector"]
        grids = vector[:, : self.cells].unflatten(1, self.shape).permute(self.axes).flatten(3)
        features = (
            self.convolution(grids.permute(0, 3, 1, 2)).relu_().permute(0, 2, 3, 1).flatten(1)
        )
        if vector.shape[1] > self.cells:
            features = torch.cat([features, vector[:, self.cells :]], 1)
        return self.dense(features).relu_()


def _channels_first(shape: tuple[int, ...]) -> bool:
    """Two equal axes side by side are the grid's. Otherwise the channels are the shorter end."""
    return shape[0] != shape[1] and (shape[1] == shape[2] or shape[0] < shape[2])


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[1:] if _channels_first(shape) else shape[:2]
