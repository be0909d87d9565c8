"""What the engine asks of any model."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from a3c.networks.memory import Memory
from a3c.networks.normalizer import Normalizer

Tensors = dict[str, Tensor]


class Decision(NamedTuple):
    action: Tensors  # for ActionCodec.decode
    sample: Tensors  # what the learner is told was drawn
    logits: Tensor | None = None  # [B, sum(sizes)]: the preferences behind discrete actions
    report: Tensors | None = None  # [B, ...] each: figures for evaluation to show


class Agent(nn.Module, ABC):
    """Owns every tensor that is shared or saved.

    Parameters that need no gradient are frozen: all workers read one copy of them.
    """

    learns_in_bfloat16 = False  # for the hidden layers of an unroll; acting is always float32

    def perceive(self, observation: Tensors, memory: Memory) -> Tensors:
        """Turn an encoded observation [B, ...] into the percept that `act` and learners read.

        This runs once for each observation and rollouts keep its result, so it is the place for
        work that learning never changes.
        """
        return observation

    @abstractmethod
    def act(self, percept: Tensors, memory: Memory, explore: bool) -> Decision:
        """Decide on one step of B environments, and advance `memory`."""

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """The trained parameters. Each group has its own learning rate and gradient clipping."""
        return {"main": [p for p in self.parameters() if p.requires_grad]}

    def normalizers(self) -> list[Normalizer]:
        """The running statistics that training changes."""
        return [module for module in self.modules() if isinstance(module, Normalizer)]
