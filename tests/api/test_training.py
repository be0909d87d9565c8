import json
import os
from pathlib import Path

import gymnasium as gym
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import a3c
from a3c.experience.episodes import Scores
from a3c.runs.model_file import read_model
from a3c.runtime.job import Stream, derived_seed
from tests.support import Clock, metrics, quick, same, summary, weights

pytestmark = pytest.mark.usefixtures("brief_final_pick")


@pytest.mark.parametrize("algo", ["a3c", "ppo"])
def test_one_hogwild_worker_equals_debug(algo):
    options = {"algo": algo, "workers": 1, "total_steps": 4000, "eval_every": 0.01}
    options |= {"max_episode_length": 25}
    quick("Pendulum-v1", run_dir="inline", **options)
    quick("Pendulum-v1", run_dir="spawned", debug=False, **options)
    quick("Pendulum-v1", run_dir="other", seed=2, **options | {"eval_every": "1h"})
    inline = weights("inline/last.safetensors")
    assert same(inline, weights("spawned/last.safetensors"))
    assert not same(inline, weights("other/last.safetensors"))


def test_the_run_folder():
    result = quick(drawn=True, workers=2, total_steps=2000)
    files = {str(path.relative_to("run")) for path in Path("run").rglob("[!.]*.*")}
    assert {name for name in files if not name.startswith("tensorboard")} == {
        *(
            "best.safetensors",
            "last.safetensors",
            "config.toml",
            "curve.png",
            "metrics.jsonl",
            "summary.json",
        ),
        *("logs/worker-0.log", "logs/worker-1.log", "logs/test.log"),
    }
    log = Path("run/logs/worker-1.log").read_text()
    for word in ("episodes", "steps_per_second", "value_loss", "entropy", "gradient_norm"):
        assert f"{word}=" in log
    assert summary() == json.loads(json.dumps(vars(result)))
    assert 0 < result.simulator_share < 1 and result.backend == "gymnasium"
    events = EventAccumulator("run/tensorboard").Reload()
    assert events.Scalars("test/mean_return")[-1].value == pytest.approx(result.best_mean_return)


def test_filler_steps_are_not_counted():
    result = quick(Clock, envs_per_worker=2, num_steps=8, total_steps=12)
    assert (result.steps, result.episodes) == (12, 4)
    assert metrics(source="worker-0")[0]["mean_return"] == 3
    assert weights()["normalizer.moments"][:2, 0].tolist() == [12, 1]


def test_the_best_file_is_the_best_snapshot_and_reproduces_its_score():
    result = quick("Pendulum-v1", total_steps=15_000, eval_every=0.01, max_episode_length=20)
    *tests, final = metrics(source="test")
    best, top = (
        read_model(Path("run/best.safetensors")).record,
        max(t["mean_return"] for t in tests),
    )
    assert result.best_mean_return == best["mean_return"]
    assert best["steps"] in [
        final["steps"],
        *(t["steps"] for t in tests if t["mean_return"] == top),
    ]
    again = a3c.evaluate("run", best["episodes"], seed=best["seed"])
    assert again.mean_return == best["mean_return"]


def test_solved_is_confirmed_on_unseen_seeds():
    known = derived_seed(1, Stream.EVALUATION, 0)

    class Lucky(Clock):
        def reset(self, *, seed=None, options=None):
            self.length = 9 if seed in (known, known + 1) else 1
            return super().reset(seed=seed)

    options = {"stop_when_solved": True, "eval_every": 0.01, "total_steps": 6000}
    lucky = quick(Lucky, target_return=5, run_dir="lucky", **options)
    assert metrics("lucky", "test")[0]["mean_return"] == 9 > lucky.best_mean_return == 1
    assert (lucky.solved, lucky.stop_reason) == (False, "total_steps")
    real = quick(Clock, target_return=3, **options | {"total_steps": 10**9})
    assert (real.solved, real.stop_reason) == (True, "solved")
    assert metrics(source="confirmation")[-1]["episodes"] == 100


def test_final_weights_that_are_solved_replace_a_lucky_best_model(monkeypatch):
    def scripted(scorer, snapshot, episodes, seed, *_):
        """The first snapshot shines on the test's episodes only, and the rest are just good."""
        own = snapshot.weights["head.linear.weight"].sum().item()
        lucky = own == sums.setdefault("first", own)
        return Scores(((9 if seed == known else 1) if lucky else 6,) * episodes, (1,) * episodes)

    sums, known = {}, derived_seed(1, Stream.EVALUATION, 0)
    monkeypatch.setattr("a3c.runtime.scoring.Scorer.play", scripted)
    result = quick(target_return=5, eval_every=1e-6, total_steps=2000)
    assert (result.solved, result.best_mean_return, result.confirmed_return) == (True, 6, 6)
    assert read_model(Path("run/best.safetensors")).record["steps"] == result.steps


def test_a_warm_start_explores_as_much_as_its_model_or_its_new_task_asks():
    quick("Pendulum-v1", min_std=0.2, noise_correlation=0.1, activation="relu", total_steps=1)
    quick("Pendulum-v1", load="run", preset=True, total_steps=1, run_dir="warm")
    network = a3c.load("warm").spec.settings.network
    assert (network.min_std, network.noise_correlation, network.activation) == (0.2, 0.6, "relu")


def test_a_time_budget_ends_the_run():
    assert quick(total_steps=None, max_time="1s").stop_reason == "max_time"


@pytest.mark.parametrize("shared", [True, False])
def test_resuming_restores_everything(shared):
    first = quick(workers=2, shared_optimizer=shared, amsgrad=True, total_steps=1500)
    before = read_model(Path("run/last.safetensors"))
    Path("run/summary.json").unlink()  # as if it was killed at its very end
    second = a3c.train(resume="run", quiet=True, debug=True, workers=2)
    after = read_model(Path("run/last.safetensors"))
    assert same(before.weights, after.weights) and same(before.training, after.training)
    assert after.training["moments"].any() and after.spec.settings == before.spec.settings
    for name in ("steps", "updates", "episodes"):
        assert getattr(second, name) == getattr(first, name)

    third = a3c.train(resume="run", quiet=True, debug=True, workers=3, total_steps=3000)
    last = read_model(Path("run/last.safetensors"))
    assert last.weights["normalizer.moments"][0, 0] == third.steps
    assert last.training["optimizer_steps"].max() > before.training["optimizer_steps"].max()
    rate = last.spec.settings.optimizer.lr
    assert metrics(source="worker-2")[0]["lr"] < rate / 2  # the schedule went on from half-way
    starts = Path("run/logs/worker-0.log").read_text().split("seed=")[1:]
    assert starts[0].split()[0] != starts[-1].split()[0]


def test_max_time_on_resuming_counts_from_now():
    first = quick()
    second = a3c.train(resume="run", max_time=2, quiet=True, debug=True)
    assert second.stop_reason == "max_time" and second.steps > first.steps


def test_a_run_cut_off_by_its_time_goes_on_to_its_steps():
    assert quick(max_time=1e-3).stop_reason == "max_time"
    result = a3c.train(resume="run/last.safetensors", quiet=True, debug=True)
    assert result.stop_reason == "total_steps"


def test_a_solved_run_trains_on_only_if_it_is_given_more_budget():
    first = quick(Clock, target_return=3, stop_when_solved=True, eval_every=0.01, total_steps=10**9)
    options = {"resume": "run", "quiet": True, "debug": True}
    assert a3c.train(Clock, **options).steps == first.steps
    assert a3c.train(Clock, max_time=0.5, **options).stop_reason == "max_time"
    assert read_model(Path("run/last.safetensors")).spec.settings.run.total_steps is None


def test_a_score_with_nan_rewards_in_it_is_no_score():
    class Diverging(Clock):
        def step(self, action):
            seen, _, *rest = super().step(action)
            return seen, float("nan") if seen[0] == 2 else -1.0, *rest

    result = quick(Diverging, target_return=-2, stop_when_solved=True, eval_every=0.01)
    assert result.dropped_steps and not result.solved
    with pytest.raises(a3c.RunFailed, match="no true score"):
        a3c.evaluate("run", env=Diverging)


@pytest.mark.parametrize("change", [{"env": "Acrobot-v1"}, {"hidden_size": 8}, {"algo": "ppo"}])
def test_resuming_another_task_or_model_is_a_named_mismatch(change):
    quick()
    with pytest.raises(a3c.UsageError, match=f"--{next(iter(change))[:3]}.* does not match"):
        a3c.train(resume="run", **change)


def test_load_starts_a_new_run_from_the_weights_and_their_network():
    quick(hidden_size=8, lstm=False, run_dir="first")
    result = quick(load="first", algo="ppo", lr=1e-12, total_steps=1, num_steps=4)
    assert (
        result.steps
        == 4 * read_model(Path("run/last.safetensors")).spec.settings.values()["envs_per_worker"]
    )
    old, new = weights("first/best.safetensors"), weights()
    torch.testing.assert_close(new["head.linear.weight"], old["head.linear.weight"])
    assert new["normalizer.moments"][0, 0] > old["normalizer.moments"][0, 0]
    with pytest.raises(a3c.UsageError, match=r"does not fit Acrobot-v1: its observations"):
        quick("Acrobot-v1", load="first", run_dir="other")
    with pytest.raises(a3c.UsageError, match=r"the saved model has --hidden-size 8, not 16$"):
        quick(load="first", hidden_size=16, run_dir="other")


def test_a_new_run_never_overwrites_an_old_one():
    quick()
    before = weights()
    with pytest.raises(a3c.UsageError, match="--resume"):
        quick(seed=2)
    assert same(before, weights())
    named = [quick(run_dir=None).run_dir for _ in range(2)]
    assert named == ["runs/CartPole-v1", "runs/CartPole-v1-2"]


@pytest.mark.parametrize("debug", [True, False])
def test_the_callers_process_is_left_as_it_was(debug):
    state, environment = torch.get_rng_state(), dict(os.environ)
    quick(lambda: gym.make("CartPole-v1"), debug=debug, workers=1)
    a3c.evaluate("run", 2, env="CartPole-v1", stochastic=True)
    assert torch.equal(state, torch.get_rng_state()) and environment == dict(os.environ)
