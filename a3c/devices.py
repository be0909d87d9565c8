"""Moving data between the host and a device, with as little waiting as can be.

A GPU works through a queue while Python runs ahead. Reading a value makes the host wait until the
queue is empty, so a worker reads once for each step and once for each update, and whatever else it
needs comes along then. On the CPU, nothing here copies or waits.
"""

from collections import deque
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

type Arrays = dict[str, np.ndarray]

_on_their_way: deque[Download] = deque()  # oldest first


def to_device(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """The values as a tensor on `device`, sent through pinned memory so that nothing waits."""
    tensor = torch.from_numpy(values) if isinstance(values, np.ndarray) else values
    if device.type == "cpu" or not tensor.is_cpu:
        return tensor
    return torch.empty_like(tensor, pin_memory=True).copy_(tensor).to(device, non_blocking=True)


class Download:
    """Tensors of one device on their way to the host. On the CPU, the arrays are views of them."""

    def __init__(
        self, tensors: Mapping[str, Tensor], then: Callable[[Arrays], object] | None = None
    ) -> None:
        self._tensors, self._then = tensors, then
        if all(tensor.is_cpu for tensor in tensors.values()):
            self._arrive()
            return
        self._tensors = {k: x.detach().to("cpu", non_blocking=True) for k, x in tensors.items()}
        self._done = torch.cuda.Event(blocking=True)  # spinning would take a simulator's core
        self._done.record(torch.cuda.current_stream(next(iter(tensors.values())).device))
        _on_their_way.append(self)

    def wait(self) -> Arrays:
        """The arrays, once they are there. All that were sent before them arrive too."""
        if self in _on_their_way:
            self._done.synchronize()
            while self in _on_their_way:
                earlier = _on_their_way.popleft()
                earlier._done.synchronize()  # over already, unless it is of another device
                earlier._arrive()
        return self._arrays

    def _arrive(self) -> None:
        self._arrays = {name: tensor.numpy(force=True) for name, tensor in self._tensors.items()}
        if self._then:
            self._then(self._arrays)


def when_on_host(tensor: Tensor, then: Callable[[np.ndarray], object]) -> None:
    """Call `then` with the tensor's values: on the CPU at once, and else at the next wait.

    That may be within an acting step, and so in inference mode.
    """
    Download({"": tensor}, lambda arrays: then(arrays[""]))


def finish_downloads() -> None:
    """Wait for all that is on its way."""
    if _on_their_way:
        _on_their_way[-1].wait()
