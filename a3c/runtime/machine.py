"""Fitting a run to the machine, and refusing one that cannot fit."""

import contextlib
import functools
import math
import os
import resource
import shutil
import socket
import sys
from collections.abc import Container, Iterator
from pathlib import Path

import loky
import psutil
import torch

from a3c.errors import UsageError
from a3c.experience.backends import CONCURRENT, TWINS, choose_backend
from a3c.experience.task import Task
from a3c.networks.agent import Agent
from a3c.networks.encoders import Inputs
from a3c.paths import exists, is_folder
from a3c.runs.array_files import size_in_bytes
from a3c.runtime import gpus
from a3c.runtime.job import Job, Placement
from a3c.runtime.optimizers import moment_count
from a3c.runtime.remote import RemoteCall
from a3c.settings import Settings

TUNED_WORKERS = 2  # the number that the defaults and presets are written for
GPU_BATCHES = 4  # times the size of theirs
GPU_GROUPS = 2  # of a GPU worker's environments
SHARED_MEMORY = Path("/dev/shm")
OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# In versions 2 and 1: the file with the limit, and the line of memory.stat that has no file cache.
CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def usable_cores() -> int:
    """The smaller of this process's affinity and its container's quota."""
    return loky.cpu_count()


def cores_identity() -> str:
    """A key for this host and its allowed cores, so that nodes that share them count them once."""
    return f"{socket.gethostname()} {_allowed_cores()}"


def _allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []


def with_worker_counts(settings: Settings, simulators_spread: bool = False) -> Settings:
    """Fill in the numbers of workers that the user left to us.

    `simulators_spread` says that a worker's environments can step on several cores.
    """
    gpus.check_ids(settings)
    second = (settings.machine.workers2 or 1) if settings.run.env2 else None
    alone = settings.method.synchronous or settings.machine.debug
    workers = settings.machine.workers or (1 if alone else None)
    if not workers:
        workers = max(usable_cores() - (second or 0), 1)
        if settings.machine.all_on_gpus:
            workers = gpus.usual_workers(settings, workers, simulators_spread)
    return settings.replace(workers=workers, workers2=second)


def with_crowding(
    settings: Settings, given: Container[str], elsewhere: int = 0, large_batches: bool = False
) -> Settings:
    """Adapt to many workers and to GPUs those defaults and presets that the user has not `given`.

    Each of many workers gets fewer environments and moves the shared weights less, and the budget
    grows so that they still take as many turns. `elsewhere` counts those of other nodes. Larger
    batches get a rate and a budget that grow by the root of their size.
    """
    machine, steps, own = settings.machine, settings.run.total_steps, settings.own
    crowding = math.sqrt(max((machine.all_workers + elsewhere) / TUNED_WORKERS, 1))
    batch = "batch_size" if "batch_size" in own else "envs_per_worker"
    larger = GPU_BATCHES if large_batches and batch not in given else 1
    unit = GPU_GROUPS if larger > 1 else 1
    adapted = {
        "envs_per_worker": unit * math.ceil(machine.envs_per_worker * larger / crowding / unit),
        "lr": settings.optimizer.lr * math.sqrt(larger) / crowding,
        "total_steps": steps and round(steps * math.sqrt(larger) * crowding),
    }
    if "batch_size" in own:
        adapted["batch_size"] = own["batch_size"] * larger
    return settings.replace(**{name: value for name, value in adapted.items() if name not in given})


def simulator_threads(settings: Settings) -> int:
    """The threads of a worker's native simulator.

    GPU workers together have two for each core, so that one's cores are used while it learns.
    """
    cores, workers = usable_cores(), settings.machine.all_workers
    spare = settings.machine.all_on_gpus and cores > workers
    return min(2 * cores // workers, cores) if spare else 1


def place_workers(settings: Settings, tasks: tuple[Task, ...]) -> tuple[Placement, ...]:
    """Give each worker a task, a back end and, round-robin, a device."""
    counts = (settings.machine.workers or 0, settings.machine.workers2 or 0)
    worker_tasks = [task for task, count in zip(tasks, counts, strict=False) for _ in range(count)]
    ids, size = settings.machine.gpu_ids, settings.machine.envs_per_worker
    # Pinning pays when the run fills the machine. Smaller runs would all pick the same cores.
    cores, placements = _allowed_cores(), []
    for rank, task in enumerate(worker_tasks):
        backend, gpu = choose_backend(task, settings.task.backend), ids[rank % len(ids)]
        core = cores[rank] if len(cores) == len(worker_tasks) else None
        # The other back ends wait for their simulators, or may have only one batch of them.
        splits = gpu >= 0 and backend in (*TWINS, "gymnasium") and size % GPU_GROUPS == 0
        device, groups = "cpu" if gpu < 0 else f"cuda:{gpu}", GPU_GROUPS if splits else 1
        placements.append(Placement(task, backend, device, core, groups))
    return tuple(placements)


def wants_bfloat16(precision: str, weights: int, device: str) -> bool:
    """Whether learning passes should run in bfloat16.

    Converting costs more than it saves on small networks, and where the CPU must emulate it.
    """
    if precision != "auto":
        return precision == "bfloat16"
    native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16", "bf16")))
    return device == "cpu" and weights > 100_000 and native


def free_memory() -> int:
    """The bytes free on the machine, or in the tightest cgroup of a container or Slurm job."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    """The bytes free in this process's cgroup and each above it: the limit less unfreeable use."""
    for line in OWN_CGROUPS.read_text().splitlines() if exists(OWN_CGROUPS) else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in CGROUP_FILES:
            continue
        limit, used = CGROUP_FILES[controllers]
        for group in (Path(name), *Path(name).parents):
            folder = CGROUPS / controllers / group.relative_to("/")
            with contextlib.suppress(OSError, ValueError):  # not mounted here, or no limit
                room, stat = int((folder / limit).read_text()), folder / "memory.stat"
                counts = dict(map(str.split, stat.read_text().splitlines())) if exists(stat) else {}
                yield room - int(counts.get(used, 0))


@functools.cache
def process_bytes() -> int:
    """The memory that one child has to itself, measured on one that has taken a gradient."""
    with contextlib.closing(RemoteCall(_own_bytes)) as call:
        return call.result()


def _own_bytes() -> int:
    layer = torch.nn.LSTM(64, 64)
    layer(torch.ones(16, 16, 64))[0].sum().backward()
    return psutil.Process().memory_full_info().uss


def check_resources(job: Job, agent: Agent) -> None:
    """Raise UsageError for a run that is sure to run out of memory, disk or open files.

    The sizes are lower bounds, and the message names the remedy.
    """
    gpus.check_memory(job, agent)
    settings, placements, at = job.settings, job.placements, job.folder.path
    workers, machine = len(placements), settings.machine
    trained = 4 * sum(p.numel() for p in agent.parameters() if p.requires_grad)
    frozen = 4 * sum(p.numel() for p in agent.parameters()) - trained
    optimizers = 1 if job.optimizer.shared_optimizer else workers
    copies = 2 + settings.method.has_target
    shared = frozen + trained * (copies + optimizers * moment_count(settings.optimizer))
    arrays = job.algorithm().shared_arrays()
    replay = size_in_bytes(arrays)
    also = "--replay-size, " * ("replay_size" in settings.own)

    inputs = Inputs.of(job.spec)
    # A row is kept, stacked and standardised, and leaves activations for the backward pass.
    row = 4 * sum(map(math.prod, inputs.shapes.values())) * 2
    row += 4 * 8 * (settings.network.hidden_size or 64)
    rollout = (settings.learning.num_steps + 1) * machine.envs_per_worker * row
    processes = 0 if machine.debug else workers + 1
    private = (processes and processes * process_bytes()) + workers * (3 * trained + rollout)
    _require(
        "memory",
        2 * shared + private + replay,
        free_memory(),
        f"lower {also}--workers, --envs-per-worker, --num-steps or --hidden-size",
    )
    if is_folder(SHARED_MEMORY):
        remedy = "enlarge it (in Docker, with --shm-size)"
        _require(str(SHARED_MEMORY), shared + 2**16, shutil.disk_usage(SHARED_MEMORY).free, remedy)
    disk = shutil.disk_usage(next(p for p in (at, *at.absolute().parents) if exists(p))).free
    saves = 2 * (shared + trained + frozen) + 2**20 + replay * (not exists(job.folder.replay))
    _require("disk", saves, disk, f"free some, or choose another {also}--run-dir")

    needed = psutil.Process().num_fds() + 24 + 3 * processes + len(arrays)
    needed += 3 * machine.envs_per_worker * (settings.task.backend in CONCURRENT)
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if 0 <= limit < needed:
        raise UsageError(
            f"this run needs {needed} open files and the limit is {limit}; "
            "raise it with ulimit -n, or lower --workers"
        )


def _require(what: str, needed: int, free: int, remedy: str) -> None:
    if needed > free:
        raise UsageError(
            f"this run needs at least {needed:,} bytes of {what} and {free:,} are free; {remedy}"
        )
