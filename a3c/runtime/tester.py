"""The test process: scores snapshots on Gymnasium, keeps the best, and confirms "solved"."""

import copy
import time
from typing import Any

import numpy as np

from a3c.experience.episodes import Scores, play
from a3c.experience.task import Task
from a3c.networks.agent import for_playing
from a3c.paths import exists
from a3c.runs.logs import Row, append_line, format_row
from a3c.runs.model_file import SavedModel, read_model, write_model
from a3c.runtime.board import TESTER, Board, Count, Phase
from a3c.runtime.job import Job, Send, Stream, derived_seed
from a3c.runtime.store import Replica, Store

ROUTINE_SHARE = 0.05  # of the machine, for the periodic evaluations
TOTAL_SHARE = 0.10  # with confirmations, or when a score to stop on may be near
HEAD_START_SECONDS = 8  # beyond that share: in a short run, waiting for credit costs more
CONFIRMATION_WAVES = (10, 10, 20, 20, 20, 20)  # a poor snapshot should fail cheaply


def convincing(scores: Scores, target: float, margin: float) -> bool:
    """Whether another set of episodes can be expected to reach the target too."""
    doubt = max(2 * scores.standard_error, margin)
    return scores.mean_return - doubt >= target and not scores.faulty_steps


class Tester:
    def __init__(self, job: Job, store: Store, board: Board, send: Send) -> None:
        self.job, self.board, self.send, self.run = job, board, send, job.settings.run
        self.replica = Replica(job.algorithm.agent(), store)
        self.best: Row = read_model(job.folder.best).record if exists(job.folder.best) else {}
        self._due_at = time.monotonic() + self.run.eval_every
        self._newest: Row = {}  # the record of the snapshot that the replica holds
        self._scored_steps, self._worst = -1, np.inf
        board.rows[TESTER, Count.CONFIRMING] = 0

    def work(self) -> bool:
        """Evaluate if that is due. False once there is no more to do."""
        if self.board.phase == Phase.FINISHING:
            if self.board.total(Count.STEPS) != self._scored_steps:
                self._evaluate(may_stop=False)
            self._judge_best()
            return False
        steps = self.board.total(Count.STEPS)
        due = time.monotonic() >= self._due_at and steps > max(self._scored_steps, 0)
        if due and self.board.phase == Phase.TRAINING:
            self._evaluate(may_stop=self.run.stop_when_solved)
        return True

    def close(self) -> None:
        """Nothing is kept open between evaluations."""

    def _evaluate(self, may_stop: bool) -> None:
        job, began, spent_before = self.job, time.monotonic(), self._spent_seconds()
        self._scored_steps = self.board.total(Count.STEPS)
        weights = self.replica.snapshot(averaged=True)
        # Every snapshot plays the same episodes, so that luck of the draw does not rank them.
        # They change only after a restart, which one of them may have caused.
        restarts = int(self.board.rows[TESTER, Count.RESTARTS])
        seed = derived_seed(self.run.seed, Stream.EVALUATION, restarts)
        record: Row = {"seconds": job.seconds(), "steps": self._scored_steps, "seed": seed}
        scores = [self._play(task, self.run.eval_episodes, seed) for task in job.tasks]
        record |= _figures(scores[0])
        if len(scores) > 1:
            record |= {f"env2_{name}": value for name, value in _figures(scores[1]).items()}
        self._worst = min(self._worst, mean := record["mean_return"])
        near = may_stop and job.target is not None and mean >= (self._worst + job.target) / 2
        share = TOTAL_SHARE if near else ROUTINE_SHARE
        pause = (self._spent_seconds() - spent_before) / (share * job.all_cores)

        # A tie goes to the newer snapshot, which has learned for longer.
        # A score with NaN rewards left out of it is kept only for want of any other.
        to_beat = self.best.get("mean_return", -np.inf)
        if self.best and bool(scores[0].faulty_steps) != ("faulty_steps" in self.best):
            to_beat = np.inf if scores[0].faulty_steps else -np.inf
        if is_best := record["mean_return"] >= to_beat:
            self._keep(weights, record)
        self._newest = record
        self._tell("test", record | {"best": is_best})
        if may_stop and job.target is not None:
            margin = self.run.solve_margin
            if record["mean_return"] >= job.target + margin:
                unseen = self._confirm(record, job.target, margin)
                if convincing(unseen, job.target, margin):
                    self._keep(
                        weights, record | {"confirmed_return": unseen.mean_return, "final": True}
                    )
                    pause = np.inf
        owed = self._spent_seconds() - HEAD_START_SECONDS
        in_credit_at = job.started_at + owed / (TOTAL_SHARE * job.all_cores)
        self._due_at = max(began + max(self.run.eval_every, pause), in_credit_at)

    def _judge_best(self) -> None:
        """At a run's end, see whether a best model that looks solved is so on unseen seeds.

        If not, it was lucky, and the final weights take its place if they turn out to be solved.
        """
        target = self.job.target
        if target is None or "confirmed_return" in self.best or self.best["mean_return"] < target:
            return
        saved = read_model(self.job.folder.best)
        candidates = [(saved.weights, saved.record)]
        if self._newest and self._newest["steps"] != saved.record["steps"]:
            candidates.append((copy.deepcopy(self.replica.agent.state_dict()), self._newest))
        for weights, record in candidates:
            self.replica.agent.load_state_dict(weights, strict=False)
            unseen = self._confirm(record, None, 0)
            solved = unseen.mean_return >= target
            if not unseen.faulty_steps and (solved or record is saved.record):
                self._keep(weights, record | {"confirmed_return": unseen.mean_return})
                if solved:
                    break

    def _confirm(self, record: Row, target: float | None, margin: float) -> Scores:
        """Play unseen episodes, giving up once even good luck would not reach `target`."""
        seed = derived_seed(self.run.seed, Stream.CONFIRMATION, record["steps"], target is None)
        scores = Scores()
        for wave in CONFIRMATION_WAVES:
            if scores.episodes and target is not None:
                left = sum(CONFIRMATION_WAVES) - scores.episodes
                lucky = Scores((float(np.quantile(scores.returns, 0.6)),) * left)
                if not convincing(scores + lucky, target, margin) and not convincing(
                    scores, target, margin
                ):
                    break
            self.board.rows[TESTER, Count.CONFIRMING] = 1
            scores += self._play(self.job.tasks[0], wave, seed + scores.episodes)
        self.board.rows[TESTER, Count.CONFIRMING] = 0
        when = {"seconds": self.job.seconds(), "steps": record["steps"], "seed": seed}
        self._tell("confirmation", when | _figures(scores))
        return scores

    def _play(self, task: Task, episodes: int, seed: int) -> Scores:
        began = time.process_time()
        scores = play(self.replica.agent, task, episodes, seed, pulse=self.board.pulse(TESTER))
        self.board.rows[TESTER, Count.BUSY_MICROSECONDS] += int((time.process_time() - began) * 1e6)
        return scores

    def _spent_seconds(self) -> float:
        return int(self.board.rows[TESTER, Count.BUSY_MICROSECONDS]) / 1e6

    def _keep(self, weights: dict[str, Any], record: Row) -> None:
        model = SavedModel(self.job.algorithm.blueprint, for_playing(weights), record)
        write_model(self.job.folder.best, model)
        self.best = record
        self.send("best", record)

    def _tell(self, kind: str, row: Row) -> None:
        append_line(self.job.folder.log("test"), f"{kind}  {format_row(row)}")
        self.send(kind, row)


def _figures(scores: Scores) -> Row:
    return {
        "episodes": scores.episodes,
        "mean_return": scores.mean_return,
        "std_return": scores.std_return,
        "mean_length": float(np.mean(scores.lengths)),
    } | ({"faulty_steps": scores.faulty_steps} if scores.faulty_steps else {})
