"""The agent of the policy-gradient methods."""

import torch
from torch import Tensor, nn

from a3c.networks.agent import Decision, Tensors
from a3c.networks.classic import CLASSIC, ClassicGaussian
from a3c.networks.distributions import Gaussian
from a3c.networks.encoders import Inputs, build_encoder, check_model
from a3c.networks.layers import Dense, Value, dense_layers
from a3c.networks.memory import LSTM, Memory
from a3c.networks.perceiver import Perceiver
from a3c.networks.policy_head import PolicyHead, continuous_distribution
from a3c.settings.groups import NetworkSettings
from a3c.spaces import Spaces


class Trunk(nn.Module):
    """An encoder, then an LSTM with a skip connection round it, or else a dense layer."""

    def __init__(self, settings: NetworkSettings, inputs: Inputs) -> None:
        super().__init__()
        self.width = settings.hidden_size or (256 if inputs.codec.images else 64)
        self.encoder, features = build_encoder(settings, inputs, self.width)
        ready = features == self.width and (settings.lstm or inputs.codec.images)
        self.dense = None if ready else Dense(features, self.width, settings.activation)
        self.extra = dense_layers(settings.extra_layers, self.width, settings.activation)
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


class ActorCritic(Perceiver):
    def __init__(self, settings: NetworkSettings, spaces: Spaces, extra_inputs: int = 0) -> None:
        """`extra_inputs` counts the numbers that a wrapping agent appends to a percept's vector."""
        check_model(settings.model, CLASSIC)
        classic = CLASSIC.get(settings.model)
        frames = settings.stack_frames or (classic.usual_frames if classic else 1)
        # The classic networks scale their inputs themselves.
        super().__init__(settings, Inputs(spaces.observations, frames, extra_inputs), not classic)
        inputs = self.inputs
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

    def act(self, percept: Tensors, memory: Memory, explore: bool) -> Decision:
        inputs = self.prepare(percept)
        features = self.trunk(inputs, memory)
        if explore and self.separate_critic:  # its memory must be ready at each rollout's start
            self.critic(inputs, features, memory)
        return self.head.decide(self.head(features, percept.get("mask")), memory, explore)

    def unroll(self, percepts: Tensors, memory: Memory) -> tuple[Tensors, Tensor]:
        """For percepts [T, B, ...]: the head's parameters [T B, ...] and the values [T, B]."""
        rows = {name: tensor.flatten(0, 1) for name, tensor in percepts.items()}
        inputs = self.prepare(rows)
        with self.learning_precision():
            features = self.trunk(inputs, memory)
            values = self.critic(inputs, features, memory).view(percepts["vector"].shape[:2])
        return self.head(features.float(), rows.get("mask")), values

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        trained = super().parameter_groups()["main"]
        if isinstance(self.critic, Critic) and not self.critic.trunk:
            return {"main": trained}
        critic = set(self.critic.parameters())
        return {
            "main": [p for p in trained if p not in critic],
            "critic": [p for p in trained if p in critic],
        }
