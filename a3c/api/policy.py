"""A saved model as a policy, for a user's own loop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from a3c.api.agents import restore_agent
from a3c.api.models import Environment, open_model, task_for, task_plugins
from a3c.devices import Download
from a3c.errors import UsageError
from a3c.experience.actor import finite, to_tensors
from a3c.experience.boundary import from_observation
from a3c.isolation import isolated
from a3c.learning import build_algorithm
from a3c.networks import Agent, Categorical, Decision, Memory, Tensors
from a3c.settings.resolved import require_consent
from a3c.spaces.structure import leaves, pick
from a3c.spec import Spec

CPU = torch.device("cpu")

type State = dict[str, np.ndarray]  # the memory of B environments, each array [B, ...]


class Policy:
    """Takes raw observations and gives legal actions. `a3c.load` makes these."""

    def __init__(self, agent: Agent, spec: Spec, given: dict[str, Any]) -> None:
        self.agent, self.spec, self._given = agent, spec, given
        self.observation_space = spec.spaces.observation_space
        self.action_space = spec.spaces.action_space
        self._reads_reward, self._modules = agent.reads_reward, dict(agent.named_modules())
        self._learns_values = build_algorithm(spec).learns_values
        agent.learning_agent().tracks_value = True
        self.reset()

    def reset(self) -> None:
        """Clear the memory. Call this at each episode's start."""
        self._memory = Memory()
        self._report: Tensors = {}

    def act(
        self,
        observation: Any,
        action_mask: Any = None,
        *,
        stochastic: bool | None = None,
        reward: SupportsFloat | None = None,
    ) -> Any:
        """The most likely action or a sampled one, as `stochastic` or else the model file says.

        `action_mask` says which are legal, unless the observation has that key.
        `reward` is that of the last action. A model with `--feedback` needs it; others ignore it.
        """
        explore = self.spec.stochastic if stochastic is None else stochastic
        with torch.inference_mode():
            inputs = self._one(observation, action_mask, reward, self._memory)
            decision = self.agent.act(inputs, self._memory, explore)
        self._report = decision.report or {}
        return self._actions(decision)[0]

    def value(
        self, observation: Any, action_mask: Any = None, *, reward: SupportsFloat | None = None
    ) -> float:
        """The expected discounted return, in the task's reward units. The memory stays as it is.

        Call it before `act` on the same observation.
        """
        if not self._learns_values:
            raise UsageError("this model learned from labels, so it has no values")
        trained, memory = self.agent.learning_agent(), self._memory.copy()
        with torch.inference_mode():
            values = trained.value(self._one(observation, action_mask, reward, memory), memory)
            return trained.in_task_units(values).item()

    def probabilities(
        self, observation: Any, action_mask: Any = None, *, reward: SupportsFloat | None = None
    ) -> np.ndarray:
        """The probability of each discrete action, laid out like a mask. The memory stays.

        A method that acts on values gives 1 to the action that it would take.
        """
        sizes, memory = self.spec.spaces.actions.sizes, self._memory.copy()
        if not sizes:
            raise UsageError(f"probabilities are for discrete actions, not {self.action_space}")
        with torch.inference_mode():
            inputs = self._one(observation, action_mask, reward, memory)
            if (logits := self.agent.act(inputs, memory, False).logits) is None:
                raise UsageError("this model's agent gives no logits")
            return Categorical(sizes).probabilities(logits)[0].numpy()

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
        rewards: Any = None,
    ) -> tuple[Any, State | None]:
        """The actions for one observation or a batch, and the next state, as in Stable-Baselines3.

        Pass the state back on the next call; None is an episode's start, and so is a row whose
        `episode_start` is true. A model with `--feedback` needs the last step's `rewards`.
        """
        batched = self._is_batch(observation)
        space = self.observation_space
        rows = _rows(space, observation) if batched else [observation]
        masks = action_masks if batched or action_masks is None else [action_masks]
        continuing = np.full(len(rows), bool(state))
        if episode_start is not None:
            continuing &= ~np.asarray(episode_start, bool).ravel()
        with torch.inference_mode():
            memory = self._memory_from(state or {}, continuing)
            inputs = self._preprocess(rows, masks, self._rewards(rewards, continuing), memory)
            actions = self._actions(self.agent.act(inputs, memory, not deterministic))
        names = {module: name for name, module in self._modules.items()}
        state = {
            f"{names[module]}:{index}": tensor.numpy()
            for module, tensors in memory.slots.items()
            for index, tensor in enumerate(tensors)
        }
        if not batched:
            return actions[0], state or None
        empty: Any = create_empty_array(self.action_space, len(rows))
        return concatenate(self.action_space, list(actions), empty), state or None

    @property
    def report(self) -> dict[str, Any]:
        """What lay behind the last action of `act`, such as a choice network's "shares"."""
        return {name: values[0].tolist() for name, values in self._report.items()}

    def set_thresholds(
        self,
        aleatoric: float | None = None,
        epistemic: float | None = None,
        backup_action: int | None = None,
    ) -> None:
        """Above either uncertainty, play `backup_action` or else the safest action."""
        self.agent.set_thresholds(aleatoric, epistemic, backup_action)

    def make_env(self, **keywords: Any) -> gym.Env:
        """The environment as the model saw it in training, with its wrappers."""
        require_consent(task_plugins(self.spec, self._given), self._given)
        return task_for(self.spec, self._given).make(**keywords)

    def _one(self, observation: Any, mask: Any, reward: Any, memory: Memory) -> Tensors:
        """Preprocess a single observation as a batch of one."""
        rewards = self._rewards(reward, np.array([bool(memory.slots)]))
        return self._preprocess([observation], None if mask is None else [mask], rewards, memory)

    def _preprocess(
        self, rows: Sequence[Any], masks: Any, rewards: np.ndarray | None, memory: Memory
    ) -> Tensors:
        spaces = self.spec.spaces
        try:
            arrays = spaces.observations.encode(rows)
        except UsageError as error:
            raise UsageError(f"{error}; policy.make_env() builds the model's own task") from None
        if not np.isfinite(arrays["vector"]).all():
            raise UsageError("the observation is not finite")
        if masks is None and spaces.masked:
            masks = [from_observation(None, row, None) for row in rows]
            if masks[0] is None:
                raise UsageError("this model was trained with action masks; pass action_mask")
        if masks is not None:
            if len(masks) != len(rows):
                raise UsageError(f"{len(rows)} observations need as many masks, not {len(masks)}")
            arrays["mask"] = spaces.actions.encode_masks(list(masks))
        if rewards is not None:
            arrays["reward"] = rewards
        return self.agent.preprocess(to_tensors(arrays, CPU), memory)

    def _rewards(self, given: Any, continuing: np.ndarray) -> np.ndarray | None:
        """The last rewards, if the model reads them. An episode's first step has none."""
        if not self._reads_reward:
            return None
        rewards = np.where(continuing, np.nan if given is None else np.ravel(given), 0).astype(
            np.float32
        )
        if not np.isfinite(rewards).all():
            raise UsageError(
                "this model reads the last reward; pass a finite reward= (to predict, rewards=)"
            )
        return rewards

    def _actions(self, decision: Decision) -> Any:
        return self.spec.spaces.actions.decode(finite(Download(decision.action).wait()))

    def _is_batch(self, observation: Any) -> bool:
        """Whether this is a batch, whose first leaf has one axis more than the space says."""
        path, leaf = next(iter(leaves(self.observation_space, "observation")))
        try:
            return np.ndim(pick(observation, path)) == len(leaf.shape or ()) + 1
        except LookupError, TypeError, ValueError:  # encoding it will say what is wrong
            return False

    def _memory_from(self, state: Mapping[str, np.ndarray], continuing: np.ndarray) -> Memory:
        """The Memory for a state from `predict`, reset in the rows that are not `continuing`."""
        memory = Memory()
        for key, values in state.items():
            module = self._modules.get(key.rpartition(":")[0])
            if module is None or len(values) != len(continuing):
                raise UsageError(
                    "the state is of another model, or of another number of environments"
                )
            memory.slots[module] = (*memory.slots.get(module, ()), torch.from_numpy(values))
        memory.forget(torch.from_numpy(np.flatnonzero(~continuing)))
        return memory


def _rows(space: gym.Space, batch: Any) -> Sequence[Any]:
    """The single observations in a batch."""
    if not isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return np.asarray(batch)  # type: ignore[return-value]
    return list(iterate(batch_space(space), batch))


@isolated()
def load(model: str | Path, *, env: Environment | None = None, trust: bool = False) -> Policy:
    """Open a model file, or a run folder's best model.

    `env` replaces the task that the model names. `trust` allows importing the modules it names.
    """
    given = {"env": env, "trust": trust}
    saved = open_model(model, given)
    return Policy(restore_agent(saved), saved.spec, given)
