"""Update rules that work in place on flat shared tensors.

`torch.optim` would create its state lazily, un-share it on loading, count steps in a float that
workers race on, and import the compiler in every process.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from a3c.settings.groups import OptimizerSettings

LAG = 3  # the mean age of the gradients in a step, in updates; Adam's usual 0.9 would make it 9
ADAM_DECAY = 0.999
RMSPROP_DECAY = 0.99
EPSILON = 1e-5


def moment_count(settings: OptimizerSettings) -> int:
    """How many running moments the optimizer keeps for each weight."""
    return 1 if settings.optimizer == "rmsprop" else 2 + settings.amsgrad


def adam_momentum(workers: int) -> float:
    """Adam's default first beta, which falls to zero as workers are added.

    A gradient is stale by one update of each other worker, which acts as momentum already
    (Mitliagkas et al., arXiv 1605.09774). With both, sixteen workers oscillate and learn nothing.
    """
    lag = max(LAG - (workers - 1), 0)
    return lag / (lag + 1)


def apply_gradient(
    settings: OptimizerSettings,
    weights: Tensor,  # [P]
    gradient: Tensor,  # [P], contiguous
    moments: Sequence[Tensor],  # [P] each
    divisor: Tensor,  # a float that the gradient is divided by
    skip: Tensor,  # a float: 1 to change nothing, and else 0
    step: int,  # counted from 1
    lr: float,
    momentum: float,
) -> None:
    """Take one step of RMSprop or Adam, changing `weights` and `moments` in place."""
    if settings.optimizer == "rmsprop":
        gradient = (gradient / divisor).where(skip == 0, 0)
        # Computed apart and then copied, so that no worker sees it decayed but not yet added to.
        squares = moments[0].lerp(gradient.square(), (1 - RMSPROP_DECAY) * (1 - skip))
        moments[0].copy_(squares)
        weights.addcdiv_(gradient, squares.sqrt_().add_(EPSILON), value=-lr)
        return
    mean, square, *largest = moments
    # The kernel itself: on a small network, `torch.optim.functional.adam` takes longer to call it.
    torch._fused_adam_(
        [weights],
        [gradient],
        [mean],
        [square],
        largest,
        [torch.full_like(skip, step)],
        lr=lr,
        beta1=momentum,
        beta2=ADAM_DECAY,
        weight_decay=0.0,
        eps=EPSILON,
        amsgrad=settings.amsgrad,
        maximize=False,
        grad_scale=divisor,
        found_inf=skip,
    )
