"""Fitting a run to its GPUs, and refusing one that cannot fit. Only a child process asks CUDA."""

import contextlib
import functools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from a3c.errors import RunFailed, UsageError
from a3c.experience.actor import to_tensors
from a3c.experience.task import Task
from a3c.networks import Agent, Memory
from a3c.runtime.job import Job
from a3c.runtime.optimizers import moment_count
from a3c.runtime.remote import RemoteCall
from a3c.settings import Settings

# One worker's Python keeps about this many cores stepping, and each further one takes turns at the
# GPU with the rest.
CORES_PER_WORKER, MOST_WORKERS_PER_GPU = 4, 4
CONTEXT_BYTES = 500 * 2**20  # what CUDA itself takes in each process
WORKER_BYTES = 2 * 2**30  # left for each worker, where their number is ours to pick
LEAST_OPERATIONS = 10**6  # for one observation: a CPU does fewer sooner than it can hand them over
SMALLER = (
    "lower --workers, --envs-per-worker, --num-steps or any --batch-size, or pick a smaller --model"
)


class Cost(NamedTuple):
    """What an agent's policy takes for one observation."""

    operations: int
    kept_bytes: int  # for the backward pass


def check_ids(settings: Settings) -> None:
    """Raise UsageError for a GPU that is not there, and forget what an earlier run found free."""
    free_bytes.cache_clear()
    last = max(settings.machine.gpu_ids)
    if last >= 0 and last >= (found := torch.cuda.device_count()):  # this starts no context
        raise UsageError(f"--gpu-ids names GPU {last}, but torch finds {found} GPUs; use -1")


def usual_workers(settings: Settings, cores: int, simulators_spread: bool) -> int:
    """A few for each GPU if their simulators can use the other cores, or else one a core."""
    ids = set(settings.machine.gpu_ids)
    room = min(free_bytes(f"cuda:{gpu}") for gpu in ids) // WORKER_BYTES
    few = min(max(cores // CORES_PER_WORKER // len(ids), 2), MOST_WORKERS_PER_GPU)
    return min(cores, len(ids) * max(min(few, room) if simulators_spread else room, 1))


@functools.cache
def free_bytes(device: str) -> int:
    """The memory that is free on a GPU, once one process has begun to use it."""
    with contextlib.closing(RemoteCall(functools.partial(torch.cuda.mem_get_info, device))) as call:
        try:
            return call.result()[0]
        except RunFailed as error:
            raise UsageError(f"cannot use {device}: {error}") from None


def check_memory(job: Job, agent: Agent) -> None:
    """Raise UsageError if the workers of a GPU are sure to need more than it has free."""
    counts = Counter(each.device for each in job.placements if each.device != "cpu")
    if not counts:
        return
    settings, task = job.settings, job.tasks[0]
    rows = (settings.learning.num_steps + 1) * settings.machine.envs_per_worker
    batch = settings.own.get("batch_size") or rows // settings.own.get("minibatches", 1)
    first = task.spaces.observations.encode([task.first_observation])
    # A rollout is held twice while it is stacked. A weight has a gradient, a step and its moments.
    own = 2 * rows * sum(values.nbytes for values in first.values())
    halves = 1 + (settings.machine.precision == "bfloat16")
    own += batch * cost(agent, task).kept_bytes // halves
    copies = 4 + moment_count(settings.optimizer) + settings.method.has_target
    own += sum(p.nbytes * (copies if p.requires_grad else 1) for p in agent.parameters())
    for device, count in counts.items():
        if (needed := count * own + (count - 1) * CONTEXT_BYTES) > (free := free_bytes(device)):
            raise UsageError(
                f"this run needs at least {needed:,} bytes on {device} and {free:,} are free; "
                + SMALLER
            )


def warnings(job: Job, agent: Agent) -> Iterator[str]:
    """What the user should be told of the GPUs as the run starts."""
    if job.settings.machine.has_gpu and cost(agent, job.tasks[0]).operations < LEAST_OPERATIONS:
        yield "this network is too small to gain from a GPU; it should be faster without --gpu-ids"


def cost(agent: Agent, task: Task) -> Cost:
    """Act once on the CPU, and add up the work and the outputs of the layers that have weights."""
    operations = kept = 0

    def tally(layer: nn.Module, inputs: object, output: object) -> None:
        nonlocal operations, kept
        weights = list(layer.parameters(recurse=False))
        if weights and isinstance(output, Tensor):
            places = math.prod(output.shape[2:]) if hasattr(layer, "kernel_size") else 1
            operations += 2 * places * sum(map(torch.numel, weights))
            kept += output.nbytes * weights[0].requires_grad

    arrays, memory = task.spaces.observations.encode([task.first_observation]), Memory()
    observation = to_tensors(arrays, torch.device("cpu")) | {"reward": torch.zeros(1)}
    if task.spaces.masked:
        observation["mask"] = torch.ones(1, sum(task.spaces.actions.sizes), dtype=torch.bool)
    hook = nn.modules.module.register_module_forward_hook(tally)
    with hook, torch.random.fork_rng(devices=[]), torch.inference_mode():
        agent.act(agent.preprocess(observation, memory), memory, explore=True)
    return Cost(operations, kept)
