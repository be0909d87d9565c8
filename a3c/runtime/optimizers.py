"""Update rules that work in place on flat shared tensors.

`torch.optim` would create its state lazily, un-share it on loading, count steps in a float that
workers race on, and import the compiler in every process.
"""

import torch
from torch import Tensor

from a3c.settings.groups import OptimizerSettings

BETAS = (0.9, 0.999)
RMSPROP_DECAY = 0.99
EPSILON = 1e-5


def moment_count(settings: OptimizerSettings) -> int:
    return 1 if settings.optimizer == "rmsprop" else 2 + settings.amsgrad


def apply_gradient(
    settings: OptimizerSettings,
    weights: Tensor,  # [P]
    gradient: Tensor,  # [P], contiguous
    moments: Tensor,  # [moment_count, P]
    step: int,  # counted from 1
    lr: float,
) -> None:
    if settings.optimizer == "rmsprop":
        # Computed apart and then copied, so that no worker sees it decayed but not yet added to.
        squares = moments[0].lerp(gradient.square(), 1 - RMSPROP_DECAY)
        moments[0].copy_(squares)
        weights.addcdiv_(gradient, squares.sqrt_().add_(EPSILON), value=-lr)
        return
    mean, square, *largest = moments.unbind()
    torch._fused_adam_(  # the kernel of torch.optim.Adam(fused=True)
        [weights],
        [gradient],
        [mean],
        [square],
        largest,
        [torch.tensor(float(step))],
        lr=lr,
        beta1=BETAS[0],
        beta2=BETAS[1],
        weight_decay=0.0,
        eps=EPSILON,
        amsgrad=settings.amsgrad,
        maximize=False,
    )
