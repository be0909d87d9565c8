"""What `--model` picks: the layers between an observation and an agent's heads."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, ClassVar

from torch import Tensor, nn

from a3c import catalog
from a3c.errors import UsageError
from a3c.networks.agent import Tensors
from a3c.networks.distributions import Beta, Gaussian, StateGaussian
from a3c.networks.encoders import (
    SMALL,
    Convolutions,
    Encoder,
    Inputs,
    Stages,
    check_encoder,
    residual_convolutions,
    users_encoder,
)
from a3c.networks.layers import Dense, dense_layers
from a3c.networks.memory import Memory
from a3c.settings import Plugin, Settings

if TYPE_CHECKING:
    from a3c.experience.task import Task
    from a3c.networks.preprocessing import PreprocessingAgent


class Architecture(Plugin):
    """The default: a dense layer for the vector, and small convolutions for each image."""

    usual_frames: ClassVar[int] = 1
    standardizes: ClassVar[bool] = True  # whether running statistics may scale its inputs
    reads_feedback: ClassVar[bool] = True
    stages: ClassVar[Stages] = SMALL

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.everything())
        self.network = settings.network

    def width(self, inputs: Inputs) -> int:
        """The width of the hidden layers."""
        return self.network.hidden_size or (256 if inputs.codec.images else 64)

    def is_plain(self, inputs: Inputs) -> bool:
        """Whether the encoder is one dense layer, so that a critic may read the vector itself."""
        return type(self) is Architecture and not inputs.codec.images

    def encoder(self, inputs: Inputs) -> tuple[nn.Module, int]:
        """A new encoder, and the number of its features."""
        if type(self) is not Architecture and not inputs.codec.images:
            raise UsageError(f"--model {self.network.model} reads images, and this task has none")
        width = self.width(inputs)
        encoder = Encoder(inputs, width, self.network.activation, self.image_encoder)
        return encoder, width * len(inputs.shapes)

    def image_encoder(self, shape: tuple[int, ...], width: int) -> nn.Module:
        """New layers from an image [C, H, W] to `width` features."""
        return Convolutions.of(self.stages, shape, width)

    def trunk(self, inputs: Inputs) -> Trunk:
        """A new trunk for an actor or a critic."""
        return EncoderTrunk(self, inputs)

    def continuous(self, bounded: list[bool]) -> Gaussian | Beta:
        """The distribution of continuous actions."""
        network = self.network
        if network.policy != "beta":
            gaussian = Gaussian if network.policy == "gaussian" else StateGaussian
            return gaussian(bounded, network.initial_std, network.min_std)
        if not all(bounded):
            raise UsageError("--policy beta needs actions with both bounds; use --policy gaussian")
        return Beta(len(bounded))

    def check(self, agent: PreprocessingAgent, task: Task) -> None:
        """Raise UsageError before training if the agent would not work on this task."""

    def ineffective(self) -> Iterator[tuple[Collection[str], str]]:
        """Settings that would have no effect, each group with the reason."""
        yield from ()


class SmallConvolutional(Architecture):
    """The network of Mnih et al., arXiv 1602.01783."""


class NatureConvolutional(Architecture):
    """The network of Mnih et al., Nature 518, 2015."""

    stages = (32, 8, 4), (64, 4, 2), (64, 3, 1)


class Impala(Architecture):
    """The residual network of Espeholt et al., arXiv 1802.01561. It wants a GPU."""

    def image_encoder(self, shape: tuple[int, ...], width: int) -> nn.Module:
        return residual_convolutions(shape, width)


class UsersEncoder(Architecture):
    """An encoder that the user names as module:Class."""

    def encoder(self, inputs: Inputs) -> tuple[nn.Module, int]:
        return users_encoder(self.network.model, inputs.shapes)

    def check(self, agent: PreprocessingAgent, task: Task) -> None:
        check_encoder(self.network.model, agent.inputs.shapes)


class Trunk(nn.Module):
    """Maps normalized inputs [N, ...] and a Memory to features [N, width]."""

    width: int


class EncoderTrunk(Trunk):
    """An encoder, then a core with a skip connection round it, or else a dense layer."""

    def __init__(self, architecture: Architecture, inputs: Inputs) -> None:
        super().__init__()
        network, self.width = architecture.network, architecture.width(inputs)
        self.encoder, self.encoded = architecture.encoder(inputs)
        core = catalog.core(network.core)
        ready = self.encoded == self.width and (core or inputs.codec.images)
        self.dense = None if ready else Dense(self.encoded, self.width, network.activation)
        self.extra = dense_layers(network.extra_layers, self.width, network.activation)
        self.core = core and core(self.width)

    def forward(self, inputs: Tensors, memory: Memory) -> Tensor:
        features = self.encoder(inputs)
        if self.dense:
            features = self.dense(features)
        for layer in self.extra:
            features = layer(features)
        return features if self.core is None else features + self.core(features, memory)
