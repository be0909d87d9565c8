"""What the agents of all methods do to an observation before their networks see it."""

import math

import numpy as np
import torch
from torch import nn

from a3c.networks.agent import Agent, Tensors
from a3c.networks.encoders import Inputs
from a3c.networks.memory import FrameStack, Memory
from a3c.networks.normalizer import Normalizer
from a3c.settings.groups import NetworkSettings

LEAST_PIXEL_STD = 0.05  # of the full range


class Perceiver(Agent):
    """Stacks frames, and standardises them by running statistics."""

    def __init__(
        self, settings: NetworkSettings, inputs: Inputs, scale_vector: bool = True
    ) -> None:
        super().__init__()
        self.inputs, frames = inputs, inputs.frames
        stacked = ["vector", *inputs.codec.images] if frames > 1 else []
        self.stacks = nn.ModuleDict({name: FrameStack(frames) for name in stacked})
        # Statistics of each cell would make a wall mean something else in every place.
        wanted = settings.normalize_observations and settings.model != "vin"
        standardise = wanted and scale_vector and not inputs.raw.all()
        self.normalizer = Normalizer(inputs.raw) if standardise else None
        # Pixel by pixel, which takes away the background and leaves what moves.
        self.image_normalizers = nn.ModuleDict()
        for name, image in inputs.codec.images.items() if wanted else ():
            pixels = np.zeros(math.prod(inputs.shapes[name]), bool)
            least = LEAST_PIXEL_STD / image.scale
            self.image_normalizers[name] = Normalizer(pixels, least, image.scale)
        self.return_statistics = Normalizer(np.zeros(1, bool))

    def perceive(self, observation: Tensors, memory: Memory) -> Tensors:
        stacked = {name: stack(observation[name], memory) for name, stack in self.stacks.items()}
        return observation | stacked

    def observe(self, percepts: Tensors, valid: np.ndarray) -> None:
        """Add the `valid` [T, B] rows of a rollout's percepts to the running statistics."""
        if self.normalizer:
            self.normalizer.observe(percepts["vector"][:-1].cpu().numpy()[valid])
        for name, normalizer in self.image_normalizers.items():  # one row: the rest are much alike
            assert isinstance(normalizer, Normalizer)
            normalizer.observe(percepts[name][0].flatten(1).cpu().numpy()[valid[0]])

    def prepare(self, percept: Tensors) -> Tensors:
        """An encoder's inputs, in the shapes of `Inputs.shapes`."""
        vector, normalizer = percept["vector"], self.normalizer
        inputs = (
            {"vector": normalizer(vector) if normalizer else vector} if self.inputs.size else {}
        )
        for name, image in self.inputs.codec.images.items():
            pixels = percept[name]
            if name in self.image_normalizers:
                pixels = self.image_normalizers[name](pixels.flatten(1)).view(pixels.shape)
            else:
                pixels = pixels.float() * image.scale
            inputs[name] = pixels.permute(0, 3, 1, 2)
        return inputs

    def learning_precision(self) -> torch.autocast:
        device = self.return_statistics.mean.device
        return torch.autocast(device.type, torch.bfloat16, self.learns_in_bfloat16)
