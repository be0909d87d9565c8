"""Encoders, which turn an observation's vector and images into one row of features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from a3c import catalog
from a3c.errors import UsageError, one_line
from a3c.networks.agent import Tensors
from a3c.networks.layers import input_layer, orthogonal
from a3c.references import import_object
from a3c.spaces.observations import ObservationCodec
from a3c.spec import Spec

type Stages = tuple[tuple[int, int, int], ...]  # each convolution's channels, kernel and stride
type ImageEncoder = Callable[[tuple[int, ...], int], nn.Module]  # from [C, H, W] and a width

SMALL: Stages = (16, 8, 4), (32, 4, 2)  # Mnih et al., arXiv 1602.01783


@dataclass(frozen=True)
class Inputs:
    """The layout of an observation: `frames` observations side by side, then `extra` numbers."""

    codec: ObservationCodec
    frames: int = 1
    extra: int = 0

    @classmethod
    def of(cls, spec: Spec) -> Self:
        network = spec.settings.network
        frames = network.stack_frames or catalog.architecture(network.model).usual_frames
        return cls(spec.spaces.observations, frames, spec.extra_inputs)

    @property
    def size(self) -> int:
        return self.frames * self.codec.size + self.extra

    @property
    def raw(self) -> np.ndarray:  # [size] bool
        """The columns that are of unit scale already."""
        return np.concatenate([np.tile(self.codec.one_hot, self.frames), np.ones(self.extra, bool)])

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """What an encoder is given for one row: "vector" [size] and "image0"... [C, H, W]."""
        shapes: dict[str, tuple[int, ...]] = {"vector": (self.size,)} if self.size else {}
        for name, image in self.codec.images.items():
            height, width, channels = image.shape
            shapes[name] = (channels * self.frames, height, width)
        return shapes


class Convolutions(nn.Sequential):
    """An image encoder: convolutions with ReLUs, and then a dense layer."""

    @classmethod
    def of(cls, stages: Stages, shape: tuple[int, ...], outputs: int) -> Self:
        channels, height, width = shape
        layers: list[nn.Module] = []
        for filters, kernel, stride in stages:
            if min(height, width) < kernel:
                raise UsageError(f"images of {shape[1:]} are too small for this --model")
            # Where the strides do not fit the side, its last pixels would never be read.
            rows, columns = (((kernel - side) % stride + 1) // 2 for side in (height, width))
            convolution = nn.Conv2d(channels, filters, kernel, stride, (rows, columns))
            layers += [orthogonal(convolution), nn.ReLU(True)]
            channels, sides = filters, (height + 2 * rows, width + 2 * columns)
            height, width = ((side - kernel) // stride + 1 for side in sides)
        dense = orthogonal(nn.Linear(channels * height * width, outputs))
        return cls(*layers, nn.Flatten(), dense, nn.ReLU(True))


class Residual(nn.Sequential):
    """Two convolutions with a skip connection round them. At first it passes its input on."""

    def __init__(self, channels: int) -> None:
        first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        super().__init__(nn.ReLU(), orthogonal(first), nn.ReLU(True), orthogonal(second, gain=0))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def residual_convolutions(shape: tuple[int, ...], outputs: int) -> nn.Sequential:
    """IMPALA's deep image encoder: three times a convolution, pooling and two residual blocks."""
    (channels, height, width), layers = shape, list[nn.Module]()
    for filters in (16, 32, 32):
        convolution = orthogonal(nn.Conv2d(channels, filters, 3, padding=1), gain=1)
        layers += [convolution, nn.MaxPool2d(3, 2, 1), Residual(filters), Residual(filters)]
        channels, height, width = filters, -(-height // 2), -(-width // 2)
    dense = orthogonal(nn.Linear(channels * height * width, outputs))
    return nn.Sequential(*layers, nn.ReLU(), nn.Flatten(), dense, nn.ReLU(True))


class Encoder(nn.Module):
    """A dense layer for the vector and convolutions for each image, side by side."""

    def __init__(
        self, inputs: Inputs, width: int, activation: str, images: ImageEncoder | None = None
    ) -> None:
        super().__init__()
        images = images or partial(Convolutions.of, SMALL)
        self.branches = nn.ModuleDict()
        for name, shape in inputs.shapes.items():
            self.branches[name] = (
                input_layer(shape[0], width, activation)
                if name == "vector"
                else images(shape, width)
            )

    def forward(self, inputs: Tensors) -> Tensor:
        features = [branch(inputs[name]) for name, branch in self.branches.items()]
        return torch.cat(features, -1) if len(features) > 1 else features[0]


def users_encoder(model: str, shapes: dict[str, tuple[int, ...]]) -> tuple[nn.Module, int]:
    """The encoder that `module:Class` names, and the number of its features."""
    factory = import_object(model)
    try:
        encoder = factory(shapes)
        with torch.no_grad():
            features = encoder({name: torch.zeros(2, *shape) for name, shape in shapes.items()})
        rows, width = features.shape
    except Exception as error:
        raise UsageError(
            f"--model {model} should be built from {shapes} and map a dict of such batches to "
            f"[rows, features]: {one_line(error)}"
        ) from error
    if rows != 2:
        raise UsageError(f"--model {model} gave {rows} rows of features for 2 rows of input")
    return encoder, width


@torch.no_grad()
def check_encoder(model: str, shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse a user's encoder whose features for a row depend on anything but that row.

    The policy in the loss would differ from the one that collected the rollout.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        encoder = users_encoder(model, shapes)[0]
        for parameter in encoder.parameters():  # a layer that starts at zero would hide the rest
            parameter.add_(torch.randn_like(parameter), alpha=0.02)
        rows = {name: torch.randn(32, *shape) for name, shape in shapes.items()}
        first, again = (encoder({k: x.clone() for k, x in rows.items()}).clone() for _ in range(2))
        some = encoder({name: x[[5, 2, 9]] for name, x in rows.items()})
    tolerance = 1e-4 * float(first.abs().max())
    if not torch.allclose(first, again, 0, tolerance, equal_nan=True):
        raise UsageError(
            f"--model {model} gives other features when it is called again, as with dropout or a "
            "state of its own; leave dropout out, and memory to --core or --stack-frames"
        )
    if not torch.allclose(first[[5, 2, 9]], some, 0, 10 * tolerance, equal_nan=True):
        raise UsageError(
            f"--model {model} lets the rows of a batch affect each other, as batch normalisation "
            "and recurrent layers do; use LayerNorm or GroupNorm, and --core for memory"
        )
