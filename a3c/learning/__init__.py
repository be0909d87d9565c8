"""The base classes of methods and parts, and what they share. These names are public."""

from a3c.devices import to_device, when_on_host
from a3c.learning.algorithm import (
    Algorithm,
    Ineffective,
    Layout,
    Update,
    WorkerContext,
    build_algorithm,
)
from a3c.learning.off_policy import ReplayAlgorithm, TargetAlgorithm, TDLoss, Transitions
from a3c.learning.on_policy import ActorCriticAlgorithm
from a3c.learning.part import Part
from a3c.learning.q_learning import QLearning
from a3c.learning.replay import Format
from a3c.learning.rewards import AdvantageNormalizer, ReturnSpread, RewardShaper
from a3c.learning.samplers import Prioritized

__all__ = [
    "ActorCriticAlgorithm",
    "AdvantageNormalizer",
    "Algorithm",
    "Format",
    "Ineffective",
    "Layout",
    "Part",
    "Prioritized",
    "QLearning",
    "ReplayAlgorithm",
    "ReturnSpread",
    "RewardShaper",
    "TDLoss",
    "TargetAlgorithm",
    "Transitions",
    "Update",
    "WorkerContext",
    "build_algorithm",
    "to_device",
    "when_on_host",
]
