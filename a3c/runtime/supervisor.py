"""The main process: shares the model, keeps the workers running, saves, and ends the run."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from a3c.errors import RunFailed, UsageError, one_line
from a3c.networks.agent import Agent
from a3c.runs.array_files import make_arrays
from a3c.runs.display import Display
from a3c.runs.folder import write_atomically
from a3c.runs.logs import Row
from a3c.runs.model_file import SavedModel, write_model
from a3c.runs.summary import Summary
from a3c.runtime.attributes import EnvAttributes
from a3c.runtime.callbacks import Callback, Dispatcher, Run
from a3c.runtime.cluster import Cluster
from a3c.runtime.counters import TESTER, Counters, Phase
from a3c.runtime.inline_pool import InlinePool
from a3c.runtime.job import Job
from a3c.runtime.merger import Merger
from a3c.runtime.monitor import Monitor
from a3c.runtime.pool import TICK_SECONDS, ProcessPool, WorkerPool
from a3c.runtime.processes import suspending_together
from a3c.runtime.shared_model import LocalModel, SharedModel
from a3c.settings.config_file import config_text

GRACE_SECONDS = 2  # for workers to finish their rollouts; killing one harms nothing
QUIET_SECONDS = 2  # of the final evaluation, before the console says what it waits for
SIGNAL_SECONDS = 0.5  # a signal for all the nodes may reach one after another has left
SIGNALS = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated", signal.SIGHUP: "terminated"}


class Supervisor:
    """Runs a job from the main process, from the first checkpoint to the summary."""

    def __init__(
        self, job: Job, agent: Agent, resumed: SavedModel | None, cluster: Cluster | None
    ) -> None:
        """Build the shared model from `agent`, and from any checkpoint that is `resumed`."""
        self.job = job
        self.shared_model = SharedModel(
            agent, job.optimizer, len(job.placements), job.settings.method.has_target
        )
        self.counters = Counters(len(job.placements), resumed.record if resumed else {})
        if resumed:
            self.shared_model.restore(resumed.training)
        make_arrays(job.folder.replay, job.algorithm().shared_arrays())
        self.local = LocalModel(agent, self.shared_model)
        self.attributes = EnvAttributes(job.folder, self.counters, leads=not job.node.index)
        self.merger = (
            Merger(cluster, self.shared_model, self.counters, self.attributes)
            if cluster and cluster.size > 1
            else None
        )
        self.signalled: str | None = None

    def run(self, display: Display, best: Row, callbacks: list[Callback]) -> Summary:
        """Train to the end. However that comes, the state is saved and no process is left."""
        job = self.job
        self.handle = Run(job, self.counters, self.local, self.attributes)
        self.callbacks = Dispatcher(callbacks, self.handle, job.folder.log("main"))
        with self._catching_signals(), suspending_together():
            self.monitor = Monitor(job, self.counters, display, best, self.callbacks)
            self._save()  # from here on the run can be resumed
            job.folder.summary.unlink(missing_ok=True)
            if not job.node.index:
                write_atomically(job.folder.config, config_text(job.settings).encode())
            self.monitor.open()
            pool_type = InlinePool if job.settings.machine.debug else ProcessPool
            self.pool: WorkerPool = pool_type(
                job, self.shared_model, self.counters, self.monitor.receive
            )
            try:
                reason = self._train()
                self._deliver_the_rest()
            except KeyboardInterrupt:
                self._save()
                reason = "interrupted"
            except Exception as error:
                # The first cause is the one to report, even if it also stops the saving.
                for step in (self._dismiss, self._save):
                    with contextlib.suppress(Exception):
                        step()
                with contextlib.suppress(OSError, RunFailed):
                    self._end("failed", one_line(error))
                if isinstance(error, OSError) and not job.settings.machine.debug:
                    raise RunFailed(f"{job.folder.path}: {one_line(error)}") from error
                raise
            finally:
                self._dismiss()
            return self._end(reason, None)

    def _end(self, reason: str, error: str | None) -> Summary:
        """Write the summary, and give it to the callbacks after any events that are left."""
        summary = self._write_summary(reason, error)
        try:
            self._deliver_the_rest()
        finally:
            self.callbacks.call("on_end", summary)
        return summary

    def _deliver_the_rest(self) -> None:
        """Wait for the callbacks to see every event, unless a signal has come."""
        while self.callbacks.deliver(TICK_SECONDS) and not self.signalled:
            pass

    def _train(self) -> str:
        """Run the workers until there is a reason to stop, save, and return that reason."""
        job, pool = self.job, self.pool
        self.callbacks.call("on_start")
        if self.merger:
            self.attributes.share(self.merger.cluster)
        pool.start()
        while not self._stop_reason():
            save_at = time.monotonic() + job.settings.run.checkpoint_every
            self._tick_until(lambda: bool(self._stop_reason()) or time.monotonic() >= save_at)  # noqa: B023
            if not self._stop_reason():
                self._save()

        self.counters.phase = Phase.ABANDONED if self.signalled else Phase.STOPPING
        deadline = time.monotonic() + GRACE_SECONDS

        def idle() -> bool:
            return not self._workers_alive() or time.monotonic() >= deadline

        self._tick_until(idle)
        pool.dismiss(set(pool.alive()) - {TESTER})  # so that every step that is counted is saved
        # A signalled node just leaves. The others then fail, so that torchrun starts them again.
        while self.merger and not self.signalled and not self.merger.all_idle:
            time.sleep(self.merger.wait())
            self._merge(idle=True)
        self._save()
        if not self.signalled and not self.monitor.solved:
            self._finish()
        if self.monitor.best.get("stochastic", False) != self._saved_stochastic:
            self._save()
        return self._stop_reason() or ""

    def _finish(self) -> None:
        """Have the test process make its final pick, in the time that it is allowed."""
        began, allowed, display = time.monotonic(), self.job.final_seconds(), self.monitor.display
        self.counters.finish_by, self.counters.phase = began + allowed, Phase.FINISHING

        def wait(seconds: float) -> bool:
            """Whether it is still at work that long after the start."""

            def over() -> bool:
                return TESTER not in self.pool.alive() or bool(self.signalled)

            self._tick_until(lambda: over() or time.monotonic() >= began + seconds)
            return not over()

        if wait(QUIET_SECONDS):
            display.say(f"Training is over. Scoring the final weights, for {allowed:.0f} s at most")
        if wait(allowed + GRACE_SECONDS):
            display.warn("the final weights were not scored in time; eval will score them")

    def _dismiss(self) -> None:
        self.pool.dismiss(self.pool.alive())

    def _stop_reason(self) -> str | None:
        """The reason for ending the run, once there is one."""
        solved = "solved" if self.monitor.solved else None
        elsewhere = self.merger.ending if self.merger else None
        spent = self.job.spent(self.counters)
        stopped = "callback" if self.handle.stopped else None
        return self.signalled or solved or elsewhere or stopped or spent

    def _tick_until(self, finished: Callable[[], bool]) -> None:
        while not finished():
            wait = self.merger.wait() if self.merger and not self.signalled else TICK_SECONDS
            self.pool.tick(min(wait, TICK_SECONDS))
            self._merge(idle=False)
            self.monitor.tick(self._workers_alive())
            # The end has deadlines of its own, so later events wait for it.
            if not self._stop_reason():
                self.callbacks.deliver(TICK_SECONDS)

    def _merge(self, idle: bool) -> None:
        try:
            if self.merger and not self.merger.wait() and not self.signalled:
                self.merger.merge(self._stop_reason(), idle)
        except RunFailed:
            time.sleep(SIGNAL_SECONDS)
            if not self.signalled:
                raise

    def _workers_alive(self) -> int:
        return sum(row != TESTER for row in self.pool.alive())

    def _save(self) -> None:
        record = self.counters.lasting() | {
            "seconds": self.job.seconds(),
            "chosen": self.job.chosen,
        }
        record |= {"extended_at": self.job.extended_at}
        weights, training = self.local.snapshot(averaged=False), self.shared_model.training_state()
        self._saved_stochastic = self.monitor.best.get("stochastic", False)
        spec = replace(self.job.spec, stochastic=self._saved_stochastic)
        write_model(self.job.folder.last, SavedModel(spec, weights, record, training))

    def _write_summary(self, reason: str, error: str | None) -> Summary:
        with contextlib.closing(self.monitor.metrics):
            summary = self.monitor.summary(reason, error, self.merger)
            summary.write(self.job.folder)
            self.monitor.tick(0, final=True)
        if not self.job.node.index:
            self._draw()
        return summary

    def _draw(self) -> None:
        from a3c.runs.pictures import draw_run  # half a second that the start should not wait for

        try:
            draw_run(self.job.folder, f"{self.job.settings.algo} on {self.job.tasks[0].name}")
        except UsageError as error:  # the results are safe, and more than a picture
            self.monitor.display.warn(str(error))

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Catch the stop signals. They only set a flag, so not even a second breaks off a save."""

        def note(number: int, frame: object) -> None:
            if self.signalled and (self.job.settings.machine.debug or self.callbacks.busy):
                raise KeyboardInterrupt  # the only way out of a user's code that hangs in here
            self.signalled = self.signalled or SIGNALS[signal.Signals(number)]
            self.counters.phase = Phase.ABANDONED

        with contextlib.ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():
                for number in SIGNALS:
                    if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                        handlers.callback(signal.signal, number, signal.signal(number, note))
            yield
