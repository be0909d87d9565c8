"""A task that misbehaves on demand, and a handle on a real run of it."""

import contextlib
import inspect
import os
import signal
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from filelock import FileLock

import a3c
from a3c import cli
from a3c.runtime import reporter
from tests.commands import Forked
from tests.support import MAIN, metrics, summary, wait_for


def role():
    title = psutil.Process().cmdline()
    words = " ".join(title).split()
    return words[1] if words[0] == "a3c" else "main"


def report_often():
    """If this is a worker's process, have it report ten times a second: tests wait for reports."""
    if role().startswith("worker"):
        reporter.report_interval = lambda seconds: 0.1


def childs(name):
    """One of the arguments that this worker process was started with."""
    (frame,) = (entry.frame for entry in inspect.stack(0) if entry.function == "child_main")
    return frame.f_locals[name]


class Faulty(gym.Env):
    """Acts out a fault while a file of its name exists. "NAME.ROLE.once" is used up by that."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))
    broken = False

    def __init__(self):
        self.role = role()
        report_often()
        if self.asked("unbuildable"):
            raise OSError("no licence for the simulator")
        if self.asked("simulator"):
            self.simulator = subprocess.Popen(["sleep", "1000"])
        if self.asked("detached"):
            self.detached = subprocess.Popen(["sleep", "1000"], process_group=0)
        if self.asked("slow-start"):
            time.sleep(4)
        if self.asked("die-starting"):  # a large process closes its files a while before it is dead
            childs("pipe").close()
            time.sleep(0.02)
            os.kill(os.getpid(), signal.SIGKILL)

    def asked(self, fault):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{fault}.{self.role}.once").unlink()
            return True
        return Path(f"{fault}.{self.role}").exists()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        assert np.isfinite(action).all()
        Faulty.broken = Faulty.broken or self.asked("raise")  # until its process is replaced
        if Faulty.broken:
            raise ValueError("the simulator broke")
        if self.asked("suspend"):  # here, since Python cannot dump its stack from just anywhere
            os.kill(os.getpid(), signal.SIGSTOP)
        if self.asked("hang"):
            time.sleep(1000)
        if self.asked("die-locked"):
            with FileLock("run/.update.lock"):
                os.kill(os.getpid(), signal.SIGKILL)
        if self.asked("die-talking"):  # a length that promises more than follows
            os.write(childs("pipe").fileno(), (1000).to_bytes(4, "big") + b"half")
            os.kill(os.getpid(), signal.SIGKILL)
        if self.asked("poison"):
            childs("shared_model").weights[0] = np.nan
        time.sleep(0.3 if self.asked("slow") else 0.001)  # leaves the cores to other tests
        self.time += 1
        seen = np.array([np.nan if self.asked("nan") else self.np_random.random(), 1], np.float32)
        reward = 1e30 if self.asked("huge") else -abs(float(action[0]))
        return seen, reward, self.time >= 5, False, {}


class FaultyChoice(Faulty):
    action_space = gym.spaces.Discrete(2)

    def step(self, action):
        return super().step([action])


gym.register("Faulty-v0", Faulty)
gym.register("FaultyChoice-v0", FaultyChoice)


class Run:
    """A command in a session of its own, as if started from a terminal."""

    def __init__(self, *flags, resume=False, prefix=None):
        """With a `prefix` of words, even an empty one, it is a new interpreter."""
        usual = f"--env {__name__}:Faulty-v0 --envs-per-worker 2 --num-steps 8 --hidden-size 8"
        usual += " --workers 1 --eval-every 0.2 --eval-episodes 1 --checkpoint-every 0.2"
        usual += " --total-steps 1e9 --backend gymnasium --run-dir run"
        line = ["--resume", "run", "--trust"] if resume else usual.split()
        self.shared_before = set(Path("/dev/shm").iterdir())
        self.output = Path(f"output-{time.monotonic_ns()}")
        line = [*MAIN, *line, *map(str, flags)]
        with self.output.open("w") as output:
            if prefix is None:
                self.process = Forked(cli.main, line[1:], self.output, self.output)
            else:
                self.process = subprocess.Popen(
                    [*prefix, *line],
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    # A shell's background job ignores it, and so would the run.
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                )

    def members(self):
        """Every living process of the run, orphans too."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                ours = os.getsid(process.pid) == self.process.pid
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def child(self, name):
        def find():
            for process in self.members():
                with contextlib.suppress(psutil.Error):
                    if " ".join(process.cmdline()).startswith(f"a3c {name} "):
                        return process
            return None

        return wait_for(find)

    def progress(self, source="worker-0"):
        """Wait for two more reports from a role: the first may have been on its way already."""
        count = len(metrics(source=source))
        wait_for(lambda: len(metrics(source=source)) > count + 1 or self.process.poll() is not None)
        assert self.process.poll() is None, self.text()

    def text(self):
        return self.output.read_text()

    def said(self, words):
        wait_for(lambda: words in self.text())

    def ends(self, code, message="", saved=True):
        """Check all that is promised of every ending."""
        assert self.process.wait(90) == code, self.text()
        wait_for(lambda: not self.members(), 30)
        assert message in self.text()
        # A child whose parent is killed while starting it fails inside multiprocessing itself.
        assert "Traceback" not in self.text() or code == -signal.SIGKILL
        made = set(Path("/dev/shm").iterdir()) - self.shared_before
        assert not [path for path in made if f"_{self.process.pid}_" in path.name]
        if saved:
            for file in Path("run").glob("*.safetensors"):
                a3c.load(file).act(np.zeros(2))
            assert Path("run/last.safetensors").exists()
            return summary() if code >= 0 else None
        return None

    def stop(self):
        self.process.terminate()
        return self.ends(143)

    def close(self):
        for process in self.members():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()
