"""Small GPU workers of every method and part, for a real GPU or a pretend one."""

from pathlib import Path

from a3c.api.jobs import trial_job
from a3c.runs.array_files import make_arrays
from a3c.runtime.counters import Counters
from a3c.runtime.shared_model import SharedModel
from a3c.runtime.worker import Worker
from a3c.settings import Settings
from tests.support import CONTINUOUS_ONLY, METHODS, TWO_PASSES

STEPS = 4
CASES = {
    algo: {"env": "Pendulum-v1" if algo in CONTINUOUS_ONLY else "a3c/Maze-v0", "algo": algo}
    | TWO_PASSES.get(algo, {})
    for algo in METHODS
} | {
    "parts": {"env": "a3c/Catch-v0", "aux": ["rnd", "icm", "unreal"], "model": "impala"},
    "priorities": {"env": "a3c/Catch-v0", "algo": "dqn", "prioritized": True, "stack_frames": 2},
    "hindsight": {"env": "a3c/BitFlip-v0", "algo": "dqn", "her": True, "noisy": True},
    "masks": {"env": "Taxi-v4", "algo": "hdqn", "prioritized": True},
    "beta": {"caution": 1, "policy": "beta", "core": "gru", "optimizer": "rmsprop"},
    "feedback": {"noise_correlation": 0.5, "feedback": True, "amsgrad": True},
}


def planned(**options):
    """The job and the agent of a run on GPU 0."""
    return trial_job({"env": "Pendulum-v1", "gpu_ids": 0} | options, None, Path("planned"))


def worker_builder(**options):
    """A function that builds a worker, which has reported once and will not do so again."""
    usual = {"debug": True, "preset": False, "backend": "gymnasium", "max_episode_length": 5}
    usual |= {"envs_per_worker": 4, "num_steps": STEPS, "hidden_size": 8}
    if "batch_size" in Settings.from_values({"algo": options.get("algo", "a3c")}).own:
        usual |= {"warm_up": 0, "batch_size": 8, "replay_ratio": 1.5, "replay_size": 1000}
    job, agent = planned(**usual | options)
    job.folder.log("worker-0").parent.mkdir(parents=True, exist_ok=True)
    make_arrays(job.folder.replay, job.algorithm().shared_arrays())
    shared_model = SharedModel(agent, job.optimizer, 1, job.settings.method.has_target)

    def build():
        worker = Worker(job, shared_model, Counters(1, {}), lambda *_: None, 0)
        worker.work()
        worker.reporter.is_due = lambda: False
        return worker

    return build
