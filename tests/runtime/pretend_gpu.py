"""A stand-in for a GPU, which computes on the CPU but is as strict as the real thing.

It refuses to mix its tensors with the host's, notes each point at which the host would wait for it,
and gives garbage for a copy to the host that is read before it has been waited for.
"""

import traceback
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda:0")
READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "__contains__"}
READS |= {"is_nonzero", "equal", "allclose", "__repr__", "__format__"}
# The size of the result, or whether it has failed, depends on the values.
SIZED_BY_VALUES = {"nonzero", "argwhere", "masked_select", "unique", "bincount", "multinomial"}
SIZED_BY_VALUES |= {"linalg_eigh", "linalg_svd", "linalg_inv", "linalg_solve", "linalg_cholesky"}
ANY_DEVICES = {"_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as"}


def on_gpu(value):
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "on_gpu")


def marked(result, mark="on_gpu"):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor):
            setattr(tensor.untyped_storage(), mark, True)
    return result


class PretendGPU(TorchFunctionMode):
    """While this is entered, "cuda:0" works. `waits` says where each wait was."""

    def __init__(self):
        super().__init__()
        self.waits, self._copies, self._sent, self._finished = [], [], 0, 0
        self._patches = [
            mock.patch("torch.cuda.Event", lambda blocking: Event(self)),
            mock.patch("torch.cuda.current_stream"),
            mock.patch(
                "torch.autocast",
                lambda _, *rest, real=torch.autocast, **more: real("cpu", *rest, **more),
            ),
            mock.patch("torch.cuda._lazy_init"),
        ]

    def __enter__(self):
        for patch in self._patches:
            patch.start()
        return super().__enter__()

    def __exit__(self, *error):
        for patch in self._patches:
            patch.stop()
        return super().__exit__(*error)

    def wait(self, until=None):
        """Finish the work up to an event's, or all of it."""
        until = self._sent + 1 if until is None else until
        if until > self._finished:
            ours = [each for each in traceback.extract_stack() if each.filename != __file__]
            self.waits.append(" > ".join(each.name for each in ours[-4:]))
            self._finished = min(until, self._sent)
        while self._copies and self._copies[0][0] <= until:
            _, target, values = self._copies.pop(0)
            np.copyto(target, values)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        there = any(map(on_gpu, tensors))
        if name == "__get__" and there:
            answers = {"device": GPU, "is_cpu": False, "is_cuda": True}
            return answers.get(function.__self__.__name__, function(*args))
        if name in ("to", "cpu", "cuda", "as_tensor") and tensors:
            return self._move(name, args, kwargs)
        if name == "copy_" and on_gpu(args[0]) != on_gpu(args[1]):
            self.wait()
            return function(*args, **kwargs)
        if name in ("numpy", "__array__") and there:
            if not kwargs.get("force"):
                raise TypeError("a tensor on the GPU is no array")
            self.wait()
        if kwargs.pop("pin_memory", False):
            return marked(function(*args, **kwargs), "pinned")
        if kwargs.get("device") is not None and name != "_parse_to":
            there, kwargs["device"] = torch.device(kwargs["device"]) == GPU, "cpu"
            if there and name in ("tensor", "as_tensor"):
                self.wait()
        elif there and name in ("__getitem__", "__setitem__"):
            self._index(name, *args)
        elif there and name not in ANY_DEVICES and any(t.ndim and not on_gpu(t) for t in tensors):
            raise RuntimeError(f"{name} was given tensors on different devices")
        if there and (name in READS or name in SIZED_BY_VALUES or name == "new_tensor"):
            self.wait()
        result = function(*args, **kwargs)
        if there:
            # Such a result is a view of the host's tensor, or that itself.
            hosts = name in ANY_DEVICES or name == "__get__"
            return result if hosts else marked(result)
        return result

    def _index(self, name, tensor, index, value=None):
        if not on_gpu(tensor):
            raise RuntimeError(f"{name} was given tensors on different devices")
        for each in index if isinstance(index, tuple) else (index,):
            if isinstance(each, list | np.ndarray) or (
                isinstance(each, Tensor)
                and (not on_gpu(each) or each.dtype == torch.bool or not each.ndim)
            ):
                self.wait()

    def _move(self, name, args, kwargs):
        tensor = args[0]
        if name == "to":
            options = {k: v for k, v in kwargs.items() if k != "copy"}
            device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args[1:], **options)
            if any(map(on_gpu, args[1:])):
                device = GPU
        else:
            device = {"cpu": "cpu", "cuda": GPU}.get(name, kwargs.get("device"))
            dtype, non_blocking = kwargs.get("dtype"), False
        there = on_gpu(tensor) if device is None else torch.device(device) == GPU
        moves = there != on_gpu(tensor)
        result = tensor.to(dtype or tensor.dtype, copy=moves or kwargs.get("copy", False))
        if moves and non_blocking and not there:
            self._sent += 1
            self._copies.append((self._sent, target := result.numpy(), target.copy()))
            target.reshape(-1, order="A").view(np.uint8)[:] = 255
        elif moves and not (non_blocking and hasattr(tensor.untyped_storage(), "pinned")):
            self.wait()
        return marked(result) if there else result


class Event:
    def __init__(self, gpu):
        self.gpu = gpu

    def record(self, stream):
        self.place = self.gpu._sent

    def synchronize(self):
        self.gpu.wait(self.place)
