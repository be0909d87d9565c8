"""The base class of all models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from torch import Tensor, nn

from a3c.errors import UsageError
from a3c.networks.feedback import Feedback
from a3c.networks.memory import Memory
from a3c.networks.normalizer import Statistics

if TYPE_CHECKING:
    from a3c.networks.preprocessing import PreprocessingAgent

type Tensors = dict[str, Tensor]


class Decision(NamedTuple):
    """An agent's output for one step of B environments."""

    action: Tensors  # "discrete" [B, choices] and "continuous" [B, width], to be played
    sample: Tensors  # as drawn from the policy, for the method to learn from
    logits: Tensor | None = None  # [B, sum(sizes)]: the preferences behind discrete actions
    report: Tensors | None = None  # [B, ...] each: metrics for evaluation to show


class Agent(nn.Module, ABC):
    """A model that acts. It owns every tensor that is shared or saved.

    Parameters that need no gradient are frozen: all workers read one copy of them. What only
    learning needs goes in `training_only`, which best models and loaded policies leave out.
    """

    share_names: Sequence[str] = ()  # of the columns of its report's "shares", if it has those
    rate_factors: ClassVar[Mapping[str, float]] = {}  # on the rates of some parameter groups
    learns_in_bfloat16 = False  # for the hidden layers of an unroll; acting is always float32

    def __init__(self) -> None:
        super().__init__()
        self.training_only = nn.ModuleDict()

    @property
    def reads_reward(self) -> bool:
        """Whether observations must come with the last step's "reward", [B]."""
        return any(isinstance(module, Feedback) for module in self.modules())

    def stripped(self) -> Self:
        """Drop the parts that only training needs, and return self."""
        for agent in [module for module in self.modules() if isinstance(module, Agent)]:
            agent.training_only.clear()
        return self

    def measure_from(self, observation: Tensors) -> None:
        """Take a typical encoded observation [1, ...] as the inputs' origin, before training."""

    def preprocess(self, observation: Tensors, memory: Memory) -> Tensors:
        """Turn an encoded observation [B, ...] into what `act` and `learn` read.

        This runs once for each observation and rollouts keep its result, so it is the place for
        work that learning never changes.
        """
        return observation

    @abstractmethod
    def act(self, observation: Tensors, memory: Memory, explore: bool) -> Decision:
        """Decide on one step of B environments, and advance `memory`."""

    def played(self, action: Tensors, memory: Memory) -> None:
        """Note the action that was played, which a wrapping agent may have chosen instead."""

    def set_thresholds(
        self, aleatoric: float | None, epistemic: float | None, action: int | None
    ) -> None:
        """Play a backup action above these uncertainties, if the agent measures them."""
        if (aleatoric, epistemic, action) != (None, None, None):
            raise UsageError(
                "this model's method measures no uncertainty, so it takes no thresholds"
            )

    @abstractmethod
    def learning_agent(self) -> PreprocessingAgent:
        """The agent that is trained: this one, or the one that it wraps."""

    def separate_groups(self) -> dict[str, nn.Module]:
        """The modules that each have a parameter group of their own."""
        return dict(self.training_only.items())

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """The trained parameters. Each group has its own learning rate and gradient clipping."""
        parts = self.separate_groups()
        owners = {p: name for name, part in parts.items() for p in part.parameters()}
        trained = [p for p in self.parameters() if p.requires_grad]
        return {
            name: [p for p in trained if owners.get(p, "main") == name] for name in ("main", *parts)
        }

    def normalizers(self) -> list[Statistics]:
        """The running statistics that training changes."""
        return [module for module in self.modules() if isinstance(module, Statistics)]


def for_playing(weights: Mapping[str, Tensor]) -> Tensors:
    """An agent's state, less its training-only parts."""
    return {name: value for name, value in weights.items() if "training_only." not in name}
