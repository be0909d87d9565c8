"""The settings of the methods that learn action values."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from a3c.settings.fields import AnyCase, Count, Fraction, NotNegative, Positive, Whole, setting
from a3c.settings.methods.base import CONTINUOUS, CRITIC_LAYOUT, Method, one_choice

Share = Annotated[float, Field(gt=0, le=1)]
Few = Annotated[Count, Field(le=1000)]


@dataclass(frozen=True)
class TargetSettings(Method):
    has_target = True
    usual = {"lstm": False, "activation": "relu", "max_grad_norm": 10.0}
    unused = frozenset({"lstm", "feedback", *CONTINUOUS, *CRITIC_LAYOUT})

    target_every: Count = setting(50, "Updates between moves of the target network.")
    target_rate: Share = setting(1.0, "How far it then moves; 1 copies the weights.")


@dataclass(frozen=True)
class QSettings(TargetSettings):
    needs = "a single discrete choice"
    unused = TargetSettings.unused | {"critic_lr"}
    shaping: ClassVar[tuple[str, ...]] = ("dueling", "noisy")
    usual_epsilon: ClassVar[float] = 0.05

    double: bool = setting(True, "Let the newest weights choose the action that the target values.")
    dueling: bool = setting(False, "Learn a state's value apart from its actions' advantages.")
    noisy: bool = setting(False, "Explore by learned noise on the weights, instead of by epsilon.")
    initial_epsilon: Fraction | None = setting(
        None, "The first share of random actions (default: 1; with --noisy or an ensemble, none)."
    )
    final_epsilon: Fraction | None = setting(
        None,
        "The last share (default: 0.05; nstep-q: 0.01; hdqn: 0.15; --noisy or an ensemble: none).",
    )
    exploration_steps: Count = setting(30_000, "Steps over which epsilon falls, in a line.")
    epsilon_spread: Annotated[Positive, Field(ge=1)] = setting(
        1.0, "Spread the environments' last epsilons over this ratio, from worker 0 upwards."
    )
    test_epsilon: Fraction = setting(0.0, "The share of random actions in tests and saved models.")

    fits = staticmethod(one_choice)

    @property
    def epsilons(self) -> tuple[float, float]:
        """The first and the last."""
        plain = not self.noisy and not isinstance(self, EnsembleSettings)
        last = self.usual_epsilon * plain if self.final_epsilon is None else self.final_epsilon
        first = max(last, plain) if self.initial_epsilon is None else self.initial_epsilon
        return first, last


@dataclass(frozen=True)
class NStepQSettings(QSettings):
    preset_tables = ("q", "nstep-q")
    usual_epsilon = 0.01
    usual = {**QSettings.usual, "num_steps": 5, "epsilon_spread": 30.0}


@dataclass(frozen=True)
class ReplaySettings(TargetSettings):
    usual_steps = 300_000
    usual = {**TargetSettings.usual, "num_steps": 8, "envs_per_worker": 8}

    replay_size: Annotated[Count, Field(le=2 * 10**9)] = setting(
        100_000, "Observations that the replay keeps, for all workers together."
    )
    warm_up: Whole = setting(1000, "Steps of random play before learning begins.")
    batch_size: Annotated[Count, Field(le=65536)] = setting(128, "Transitions in one update.")
    replay_ratio: Annotated[Positive, Field(le=10**4)] = setting(
        8.0, "Transitions that are learned from for each step played."
    )
    n_step: Few = setting(5, "Rewards that are summed before bootstrapping.")
    prioritized: bool = setting(False, "Replay transitions with large errors more often.")
    priority_alpha: Fraction = setting(0.6, "Priorities are errors to this power.")
    initial_beta: Fraction = setting(0.4, "How much of their bias the loss undoes at first.")
    final_beta: Fraction = setting(1.0, "How much it undoes at the budget's end.")


@dataclass(frozen=True)
class DQNSettings(ReplaySettings, QSettings):
    preset_tables: ClassVar[tuple[str, ...]] = ("q", "replay", "dqn")


@dataclass(frozen=True)
class EnsembleSettings(DQNSettings):
    # Priors are in the units of the rewards, which the first small cost should not redefine.
    usual = {**DQNSettings.usual, "normalize_rewards": None}

    members: Few = setting(10, "Networks in the ensemble.")
    prior_scale: NotNegative = setting(3.0, "Weight of each one's fixed random prior; 0 for none.")
    mask_probability: Share = setting(0.8, "The share of the transitions that each learns from.")


@dataclass(frozen=True)
class BootstrappedSettings(EnsembleSettings):
    preset_tables = ("q", "replay", "bootstrapped-dqn")
    # Longer sums follow other members' actions, and so lose each one's optimism.
    usual = {**EnsembleSettings.usual, "n_step": 1, "target_every": 10}
    shaping = (*QSettings.shaping, "members", "prior_scale")


@dataclass(frozen=True)
class IQNSettings(DQNSettings):
    preset_tables = ("q", "replay", "iqn")
    usual = {**DQNSettings.usual, "normalize_rewards": None}

    quantiles: Few = setting(8, "Quantiles drawn for each prediction and each target.")
    cvar: Share = setting(1.0, "Act on the mean of this worst part of the outcomes; 1 is all.")


@dataclass(frozen=True)
class EQNSettings(IQNSettings, EnsembleSettings):
    preset_tables = ("q", "replay", "eqn")
    usual = {**IQNSettings.usual, "members": 5}
    shaping = BootstrappedSettings.shaping


@dataclass(frozen=True)
class HDQNSettings(DQNSettings):
    preset_tables = ("q", "hdqn")
    usual_epsilon = 0.15  # each sub-policy must find its own way on
    usual = {**DQNSettings.usual, "hold": 4, "n_step": 1, "target_every": 10, "replay_ratio": 4.0}
    unused = DQNSettings.unused | {"n_step"}
    shaping = (*QSettings.shaping, "sub_policies")

    sub_policies: Annotated[Count, Field(le=100)] = setting(3, "How many the macro picks among.")
    bonus: NotNegative = setting(0.05, "Weight of curiosity, where the task's reward has 1.")


@dataclass(frozen=True)
class DDPGSettings(ReplaySettings):
    preset_tables = ("replay", "ddpg")
    needs = "continuous actions with both bounds"
    usual = {**ReplaySettings.usual, "target_every": 1, "target_rate": 0.02, "replay_ratio": 32.0}
    shaping = ("twin_critics",)

    noise: Annotated[Literal["gaussian", "ou"], AnyCase] = setting(
        "gaussian", "Exploration noise: independent, or Ornstein-Uhlenbeck."
    )
    noise_std: NotNegative = setting(0.2, "Its spread, in half ranges of the action.")
    ou_theta: Share = setting(0.15, "How much of the Ornstein-Uhlenbeck noise fades in a step.")
    twin_critics: bool = setting(False, "TD3: bootstrap from the lower of two critics.")
    policy_delay: Count = setting(1, "TD3: critic updates for each one of the actor (try 2).")
    target_smoothing: NotNegative = setting(0.0, "TD3: noise on the target's actions (try 0.2).")

    @staticmethod
    def fits(choices: list[int], bounded: list[bool]) -> bool:
        return not choices and all(bounded)
