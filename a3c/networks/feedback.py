"""Actions and rewards as a network's inputs."""

import torch
from torch import Tensor, nn

from a3c.networks.memory import Memory
from a3c.spaces.actions import ActionCodec


class ActionInput(nn.Module):
    """An action as `size` numbers: each choice one-hot, then the continuous values."""

    def __init__(self, actions: ActionCodec) -> None:
        super().__init__()
        self.sizes, self.size = actions.sizes, sum(actions.sizes) + len(actions.bounded)
        self.bounded = all(actions.bounded)

    def forward(self, action: dict[str, Tensor]) -> Tensor:  # [N, ...] -> [N, size]
        columns = [
            nn.functional.one_hot(action["discrete"][:, index], size).float()
            for index, size in enumerate(self.sizes)
        ]
        if (values := action.get("continuous")) is not None:
            columns.append(values.clamp(-1, 1) if self.bounded else values)
        return torch.cat(columns, 1)


class Feedback(ActionInput):
    """The last action and its reward, as in UNREAL. Both are zero at an episode's start."""

    def keep(self, action: dict[str, Tensor], memory: Memory) -> None:
        memory.slots[self] = (self(action),)

    def recall(self, reward: Tensor, memory: Memory) -> Tensor:  # [B] -> [B, size + 1]
        (action,) = memory.read(self, reward, (self.size,))
        return torch.cat([action, reward[:, None].tanh()], 1)
