"""Frame stacking and normalization, which the agents of all methods share."""

from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from a3c import catalog
from a3c.devices import when_on_host
from a3c.errors import UsageError
from a3c.networks.agent import Agent, Tensors
from a3c.networks.architecture import Architecture
from a3c.networks.encoders import Inputs
from a3c.networks.memory import FrameStack, Memory
from a3c.networks.normalizer import Normalizer, PixelNormalizer, Spread
from a3c.spec import Spec

OBSERVED_IMAGES = 16  # of a rollout, from its first row: the rest are much alike


class PreprocessingAgent(Agent):
    """An agent that stacks frames and standardises them. A method's agent subclasses this."""

    tracks_value = False  # whether greedy play must also advance what only `value` remembers

    def __init__(self, spec: Spec, extra_inputs: int = 0) -> None:
        """Build the stacks and normalizers. `preprocess` will append `extra_inputs` numbers."""
        super().__init__()
        settings, inputs = spec.settings, Inputs.of(spec)
        self.inputs = inputs = replace(inputs, extra=inputs.extra + extra_inputs)
        self.architecture: Architecture = catalog.architecture(settings.network.model)(settings)
        self.spaces = spec.spaces
        self.reward_scale, frames = settings.learning.reward_scale, inputs.frames
        stacked = ["vector", *inputs.codec.images] if frames > 1 else []
        self.stacks = nn.ModuleDict({name: FrameStack(frames) for name in stacked})
        wanted = settings.network.normalize_observations and self.architecture.standardizes
        standardise = wanted and not inputs.raw.all()
        wide = inputs.codec.wide
        self.normalizer = Normalizer(inputs.raw, wide) if standardise else None
        self.image_normalizers = nn.ModuleDict()
        for name, image in inputs.codec.images.items() if wanted else ():
            channels, height, width = inputs.shapes[name]
            scale = image.scale if image.space.dtype == np.uint8 else None
            self.image_normalizers[name] = PixelNormalizer(height * width, channels, scale, wide)
        self.return_statistics = Spread()

    def measure_from(self, observation: Tensors) -> None:  # [1, ...]
        """Take an observation as the origin of float64 inputs, which float32 would round."""
        for name, frame in observation.items():
            if normalizer := self._normalizer_of(name):
                normalizer.measure_from(frame[0], self.inputs.frames)

    def preprocess(self, observation: Tensors, memory: Memory) -> Tensors:
        # As a basis, it may be given another precision than its own.
        if self.inputs.codec.wide or observation["vector"].dtype == torch.float64:
            observation = {name: self._narrowed(name, x) for name, x in observation.items()}
        stacked = {name: stack(observation[name], memory) for name, stack in self.stacks.items()}
        return observation | stacked

    def _narrowed(self, name: str, values: Tensor) -> Tensor:
        if not values.is_floating_point():
            return values
        normalizer = self._normalizer_of(name)
        return normalizer.narrowed(values) if normalizer else values.float()

    def _normalizer_of(self, name: str) -> Normalizer | None:
        return self.normalizer if name == "vector" else getattr(self.image_normalizers, name, None)

    def observe(self, observations: Tensors, valid: np.ndarray) -> None:
        """Add the `valid` [T, B] rows of a rollout's observations to the running statistics."""
        if self.normalizer:
            _observe(self.normalizer, observations["vector"][:-1], valid)
        for name, normalizer in self.image_normalizers.items():
            assert isinstance(normalizer, Normalizer)
            images = observations[name][0, :OBSERVED_IMAGES].flatten(1)
            _observe(normalizer, images, valid[0, :OBSERVED_IMAGES])

    def normalize(self, observation: Tensors) -> Tensors:
        """An encoder's inputs, in the shapes of `Inputs.shapes`."""
        vector, normalizer = observation["vector"], self.normalizer
        inputs = (
            {"vector": normalizer(vector) if normalizer else vector} if self.inputs.size else {}
        )
        for name, image in self.inputs.codec.images.items():
            pixels = observation[name]
            if name in self.image_normalizers:
                pixels = self.image_normalizers[name](pixels.flatten(1)).view(pixels.shape)
            else:
                pixels = pixels.float() * image.scale
            inputs[name] = pixels.permute(0, 3, 1, 2)
        return inputs

    def value(self, observation: Tensors, memory: Memory) -> Tensor:
        """The expected return [B] of preprocessed observations, in the units that it learns in."""
        raise UsageError("this model's method learns no values")

    def in_task_units(self, values: Tensor) -> Tensor:
        """Undo the scaling of rewards."""
        return values / (self.return_statistics.scale * self.reward_scale)

    def learning_agent(self) -> Self:
        return self

    def learning_precision(self) -> torch.autocast:
        """The context in which a learning pass runs its hidden layers."""
        device = self.return_statistics.mean.device
        return torch.autocast(device.type, torch.bfloat16, self.learns_in_bfloat16)


def _observe(normalizer: Normalizer, samples: Tensor, valid: np.ndarray) -> None:
    when_on_host(samples, lambda values: normalizer.observe(values[valid]))
