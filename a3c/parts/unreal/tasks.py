"""UNREAL's auxiliary tasks (Jaderberg et al., arXiv 1611.05397), for any policy-gradient method.

Unlike in the paper, a replayed sequence starts from the memory that it was played with, and pixel
control and value replay share one sequence.
"""

import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from a3c import Part, Rollout, UsageError
from a3c.learning import Format
from a3c.maths import masked_mean, n_step_returns
from a3c.networks import ActorCritic, Architecture, EncoderTrunk, Outputs, Tensors
from a3c.parts.unreal.heads import FRAMES, PixelControl, RewardPrediction
from a3c.parts.unreal.reward_windows import RewardWindows
from a3c.settings import NotNegative, Settings, setting

HISTORY_STEPS = 2000  # of each worker
PIXEL_GAMMA = 0.9
WINDOWS = 16  # for each rollout


class Unreal(Part):
    """Adds the losses of pixel control, reward prediction and value replay."""

    pixel_control: NotNegative = setting(0.01, "Weight of learning to change pixels.")
    reward_prediction: NotNegative = setting(0.1, "Weight of foreseeing rewards.")
    value_replay: NotNegative = setting(0.1, "Weight of the value loss on old steps.")

    @classmethod
    def dependent_defaults(cls, settings: Settings) -> dict[str, Any]:
        able = any(issubclass(p, Architecture) and p.reads_feedback for p in settings.plugins())
        return {"feedback": able and settings.network.core != "none"}

    def heads(self, agent: ActorCritic) -> dict[str, nn.Module]:
        """The heads for reward prediction and, where it applies, pixel control.

        Pixel control takes the first image, and needs a single discrete choice.
        """
        settings = self.spec.settings
        if not isinstance(agent.trunk, EncoderTrunk):
            raise UsageError(f"--aux unreal cannot train --model {settings.network.model}")
        heads: dict[str, nn.Module] = {"reward_prediction": RewardPrediction(agent.trunk.encoded)}
        actions, image = self.spec.spaces.actions, agent.inputs.codec.images.get("image0")
        if image and len(actions.sizes) == 1 and not actions.bounded:
            heads["pixel_control"] = PixelControl(agent.trunk.width, image, actions.sizes[0])
        elif self.pixel_control and settings.changed("pixel_control"):
            raise UsageError("--pixel-control needs an image, and a single discrete choice")
        return heads

    def start(self) -> None:
        settings, heads = self.spec.settings, dict(self.agent.training_only.items())
        self.random = np.random.default_rng(torch.initial_seed())
        self.depth = Format(self.agent.inputs, self.spec.spaces).depth
        steps = settings.learning.num_steps * settings.machine.envs_per_worker
        self.history: deque[Rollout] = deque(maxlen=math.ceil(HISTORY_STEPS / steps))
        self.windows = RewardWindows(FRAMES, self.random)
        self.pixels = heads.get("pixel_control") if self.pixel_control else None

    def rewards(self, rollout: Rollout, outputs: Outputs, rewards: Tensor) -> Tensor:
        """Keep the rollout, with the task's rewards and with those that the critic learns from."""
        terminated = self.algorithm.shaper.terminated(rollout)
        self.history.append(replace(rollout, terminated=terminated, extras={"rewards": rewards}))
        self.windows.add(rollout)
        return rewards

    def loss(self, rollout: Rollout, outputs: Outputs) -> Tensor | float:
        share, terms = 1 / self.algorithm.updates_per_rollout, {}
        if self.value_replay or self.pixels:
            old = self.history[self.random.integers(len(self.history))]
            if share < 1:
                envs = self.random.permutation(old.valid.shape[1])
                old = old.select(envs[: math.ceil(len(envs) * share)])
            outputs = self.algorithm.unroll(old)
            if self.value_replay:
                terms["value_replay"] = self._value_replay(old, outputs)
            if self.pixels:
                terms["pixel_control"] = self._pixel_control(old, outputs)
        if self.reward_prediction:
            terms["reward_prediction"] = self._reward_prediction(math.ceil(WINDOWS * share))
        self.log(**{f"{name}_loss": term for name, term in terms.items()})
        return sum(getattr(self, name) * term for name, term in terms.items())

    def _value_replay(self, old: Rollout, outputs: Outputs) -> Tensor:
        rewards, (terminated, valid) = (
            old.extras["rewards"],
            map(old.tensor, (old.terminated, old.valid)),
        )
        returns = n_step_returns(
            rewards, outputs.values.detach(), terminated, valid, self.algorithm.discount
        )
        return self.algorithm.value * masked_mean((outputs.values[:-1] - returns).square(), valid)

    def _pixel_control(self, old: Rollout, outputs: Outputs) -> Tensor:
        assert isinstance(self.pixels, PixelControl)
        stacks = old.observations["image0"]
        changes = self.pixels.changes(stacks[..., -stacks.shape[-1] // self.depth :])
        with self.agent.learning_precision():
            values = self.pixels(outputs.features).unflatten(0, outputs.shape)  # [T+1, B, A, cells]
        best = values.detach()
        if "mask" in old.observations:
            best = best.where(old.observations["mask"][..., None], -torch.inf)
        terminated, valid = old.tensor(old.terminated), old.tensor(old.valid)
        over, kept = (flag[..., None].expand_as(changes).flatten(1) for flag in (terminated, valid))
        returns = n_step_returns(
            changes.flatten(1), best.amax(2).flatten(1), over, kept, PIXEL_GAMMA
        )
        played = values[:-1].take_along_dim(old.samples["discrete"][..., None], 2)[:, :, 0]
        return masked_mean((played - returns.view_as(played)).square().sum(2), valid)

    def _reward_prediction(self, count: int) -> Tensor:
        windows, signs = self.windows.draw(count)
        return nn.functional.cross_entropy(predict_rewards(self.agent, windows), signs + 1)


def predict_rewards(agent: ActorCritic, windows: Tensors) -> Tensor:  # [N, 3, ...] -> [N, 3]
    """The logits of the sign of the reward that follows each window."""
    assert isinstance(agent.trunk, EncoderTrunk)
    inputs = agent.normalize({name: tensor.flatten(0, 1) for name, tensor in windows.items()})
    with agent.learning_precision():
        features = agent.trunk.encoder(inputs).reshape(len(windows["vector"]), -1)
        return agent.training_only["reward_prediction"](features).float()
