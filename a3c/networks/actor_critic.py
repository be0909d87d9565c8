"""The agent of the policy-gradient methods."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from a3c.errors import UsageError, did_you_mean
from a3c.networks.agent import Agent, Decision, Tensors
from a3c.networks.classic import CLASSIC, ClassicGaussian
from a3c.networks.distributions import Gaussian
from a3c.networks.encoders import CONVOLUTIONS, Inputs, build_encoder
from a3c.networks.layers import Dense, Value
from a3c.networks.memory import LSTM, FrameStack, Memory
from a3c.networks.normalizer import Normalizer
from a3c.networks.policy_head import PolicyHead, continuous_distribution
from a3c.settings.groups import NetworkSettings
from a3c.spaces import Spaces

LEAST_PIXEL_STD = 0.05  # of the full range


def _extra_layers(settings: NetworkSettings, width: int) -> nn.ModuleList:
    layers = range(settings.extra_layers)
    return nn.ModuleList(Dense(width, width, settings.activation) for _ in layers)


class Trunk(nn.Module):
    """An encoder, then an LSTM with a skip connection round it, or else a dense layer."""

    def __init__(self, settings: NetworkSettings, inputs: Inputs) -> None:
        super().__init__()
        self.width = settings.hidden_size or (256 if inputs.codec.images else 64)
        self.encoder, features = build_encoder(settings, inputs, self.width)
        ready = features == self.width and (settings.lstm or inputs.codec.images)
        self.dense = None if ready else Dense(features, self.width, settings.activation)
        self.extra = _extra_layers(settings, self.width)
        self.lstm = LSTM(self.width, self.width) if settings.lstm else None
        if self.lstm:  # begin by keeping most of the cell, so that early cues reach late rewards
            nn.init.constant_(self.lstm.bias_hh[self.width : 2 * self.width], 1.0)

    def forward(self, inputs: Tensors, memory: Memory) -> Tensor:  # [N, width]
        features = self.encoder(inputs)
        if self.dense:
            features = self.dense(features)
        for layer in self.extra:
            features = layer(features)
        return features + self.lstm(features, memory) if self.lstm else features


class Critic(nn.Module):
    """A linear value on a trunk of its own, or on the actor's."""

    def __init__(self, width: int, trunk: nn.Module | None) -> None:
        super().__init__()
        self.trunk = trunk
        self.linear = Value(width)

    def forward(self, inputs: Tensors, features: Tensor, memory: Memory) -> Tensor:  # [N, 1]
        return self.linear(self.trunk(inputs, memory) if self.trunk else features)


class TowerCritic(nn.Sequential):
    """Two layers of its own over the vector, which also see what the actor remembers.

    By default no gradient goes back into the actor, where on a task with large values the value
    loss would crowd out the policy's.
    """

    def __init__(self, size: int, width: int, settings: NetworkSettings) -> None:
        activation = settings.activation
        layers = Dense(size + width, width, activation), Dense(width, width, activation)
        super().__init__(*layers, Value(width))
        self.shapes_actor = settings.critic_shapes_actor

    def forward(self, inputs: Tensors, features: Tensor, memory: Memory) -> Tensor:  # type: ignore[override]
        seen = features if self.shapes_actor else features.detach()
        return super().forward(torch.cat([inputs["vector"], seen], -1))


class ActorCritic(Agent):
    def __init__(self, settings: NetworkSettings, spaces: Spaces, extra_inputs: int = 0) -> None:
        """`extra_inputs` counts the numbers that a wrapping agent appends to a percept's vector."""
        super().__init__()
        known = ["auto", *CONVOLUTIONS, *CLASSIC]
        if ":" not in settings.model and settings.model not in known:
            raise UsageError(
                f"--model should be module:Class or one of {', '.join(known)} "
                f"(got {settings.model!r:.80}){did_you_mean(settings.model, known)}"
            )
        classic = CLASSIC.get(settings.model)
        frames = settings.stack_frames or (classic.usual_frames if classic else 1)
        self.inputs = inputs = Inputs(spaces.observations, frames, extra_inputs)
        stacked = ["vector", *inputs.codec.images] if frames > 1 else []
        self.stacks = nn.ModuleDict({name: FrameStack(frames) for name in stacked})
        # The classic networks scale their inputs themselves.
        standardise = settings.normalize_observations and not classic and not inputs.raw.all()
        self.normalizer = Normalizer(inputs.raw) if standardise else None
        # Pixel by pixel, which takes away the background and leaves what moves.
        self.image_normalizers = nn.ModuleDict()
        for name, image in inputs.codec.images.items() if settings.normalize_observations else ():
            pixels = np.zeros(math.prod(inputs.shapes[name]), bool)
            self.image_normalizers[name] = Normalizer(pixels, LEAST_PIXEL_STD / image.scale)
        self.return_statistics = Normalizer(np.zeros(1, bool))

        self.trunk = (classic or Trunk)(settings, inputs)
        width, bounded = self.trunk.width, spaces.actions.bounded
        continuous = continuous_distribution(bounded, settings)
        if classic and isinstance(continuous, Gaussian):
            continuous = ClassicGaussian(bounded, settings.min_std)
        self.head = PolicyHead(width, spaces.actions, continuous, settings.noise_correlation)
        self.separate_critic = settings.separate_critic
        self.critic: nn.Module
        if settings.separate_critic:
            self.critic = Critic(width, type(self.trunk)(settings, inputs))
        elif settings.model == "auto" and not inputs.codec.images:
            self.critic = TowerCritic(inputs.size, width, settings)
        else:
            self.critic = Critic(width, None)

    def perceive(self, observation: Tensors, memory: Memory) -> Tensors:
        stacked = {name: stack(observation[name], memory) for name, stack in self.stacks.items()}
        return observation | stacked

    def act(self, percept: Tensors, memory: Memory, explore: bool) -> Decision:
        inputs = self._prepare(percept)
        features = self.trunk(inputs, memory)
        if explore and self.separate_critic:  # its memory must be ready at each rollout's start
            self.critic(inputs, features, memory)
        return self.head.decide(self.head(features, percept.get("mask")), memory, explore)

    def unroll(self, percepts: Tensors, memory: Memory) -> tuple[Tensors, Tensor]:
        """For percepts [T, B, ...]: the head's parameters [T B, ...] and the values [T, B]."""
        rows = {name: tensor.flatten(0, 1) for name, tensor in percepts.items()}
        inputs = self._prepare(rows)
        with torch.autocast(rows["vector"].device.type, torch.bfloat16, self.learns_in_bfloat16):
            features = self.trunk(inputs, memory)
            values = self.critic(inputs, features, memory).view(percepts["vector"].shape[:2])
        return self.head(features.float(), rows.get("mask")), values

    def observe(self, percepts: Tensors, valid: np.ndarray) -> None:
        """Add the `valid` [T, B] rows of a rollout's percepts to the running statistics."""
        if self.normalizer:
            self.normalizer.observe(percepts["vector"][:-1].cpu().numpy()[valid])
        for name, normalizer in self.image_normalizers.items():  # one row: the rest are much alike
            assert isinstance(normalizer, Normalizer)
            normalizer.observe(percepts[name][0].flatten(1).cpu().numpy()[valid[0]])

    def _prepare(self, percept: Tensors) -> Tensors:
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

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        trained = super().parameter_groups()["main"]
        if isinstance(self.critic, Critic) and not self.critic.trunk:
            return {"main": trained}
        critic = set(self.critic.parameters())
        return {
            "main": [p for p in trained if p not in critic],
            "critic": [p for p in trained if p in critic],
        }
