"""An environment that runs in a plain loop trains, or `check` and training both say why not."""

import enum
import os
import random
import shutil
import socket
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces as s
from hypothesis import given, settings
from hypothesis import strategies as st

import a3c
from a3c.api.checking import examine
from tests.api.test_spaces import Strict
from tests.spaces.test_codecs import spaces
from tests.support import Cue, by_hand, learned, metrics, quick, same, summary, weights


def passes_check(env, **options):
    return not examine({"env": env, "debug": True, "max_episode_length": 99} | options).problems


@given(spaces, spaces, st.sampled_from([None, "info", "method"]))
@settings(max_examples=30)
def test_any_spaces_train_save_load_and_play_legal_actions(observations, actions, masks):
    shutil.rmtree("run", ignore_errors=True)
    masks = masks if Strict(observations, actions).choices else None

    def make():
        return Strict(observations, actions, masks)

    assert quick(make, total_steps=20, envs_per_worker=2, num_steps=6, hidden_size=4).updates
    policy = a3c.load("run")
    assert (policy.observation_space, policy.action_space) == (observations, actions)
    assert a3c.evaluate("run", 3, env=make, stochastic=True).failures == ()


class Picky(Cue):
    """Its third action is never legal, and nor is the first in the last step."""

    action_space = s.Discrete(3)

    def legal(self):
        return [self.time != 3, True, False]

    def pay(self, action):
        assert self.legal()[action]
        return 1.0


class InObservation(Picky):
    observation_space = s.Dict(observation=Cue.observation_space, action_mask=s.MultiBinary(3))

    def show(self):
        return {"observation": super().show(), "action_mask": np.int8(self.legal())}


class AsAttribute(Picky):
    action_mask = property(lambda self: torch.tensor(self.legal()))


class AsMethod(Picky):
    def action_mask(self):
        return tuple(map(float, self.legal()))


class AsSampleTakesIt(Cue):
    action_space, action_masks = s.MultiBinary(3), np.int8([0, 1, 2])

    def pay(self, action):
        assert action[:2].tolist() == [0, 1]
        return 1.0


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize("env", [InObservation, AsAttribute, AsMethod, AsSampleTakesIt])
def test_a_mask_in_any_usual_place_or_form_is_obeyed_even_by_repeated_actions(env, repeats):
    assert quick(env, action_repeat=repeats, total_steps=200).best_mean_return == 4
    result = a3c.evaluate("run", 20, env=env, stochastic=True)
    assert result.returns == (4,) * 20 and min(result.lengths) <= (4 if repeats == 1 else 2)


def test_a_loaded_policy_takes_the_mask_from_the_observation():
    quick(InObservation, total_steps=1)
    policy = a3c.load("run")
    assert {by_hand(policy, InObservation(), seed, stochastic=True) for seed in range(20)} == {4}


def test_dict_spaces_in_another_order_get_each_value_under_its_own_key():
    def keyed(*keys):
        class Keyed(Cue):
            observation_space = s.Dict([(key, Cue.observation_space) for key in keys])
            action_space = s.Dict([(key, s.Discrete(2)) for key in keys])

            def show(self):
                return {"b": super().show(), "a": -super().show()}

            def pay(self, action):
                return float(action["b"] == self.sign != action["a"])

        return Keyed

    assert learned(keyed("b", "a")) == 4
    assert a3c.evaluate("run", 20, env=keyed("a", "b")).mean_return == 4
    assert quick(keyed("a", "b"), load="run", total_steps=1, run_dir="on").best_mean_return == 4
    assert quick(keyed("a", "b"), basis=["run", "on"], run_dir="choice").best_mean_return == 4


def variant(**members):
    return type("Variant", (Cue,), members)


def stepping(change):
    return variant(step=lambda self, action: change(*Cue.step(self, action)))


class Fitting(Cue):
    def __init__(self):
        self.model = torch.nn.Linear(1, 1)

    def pay(self, action):
        self.model(torch.ones(1)).sum().backward()
        return super().pay(action)


class Meddling(Cue):
    """Changes all that it can of the process, and relies on finding it so."""

    def __init__(self):
        os.chdir("simulator")
        torch.set_grad_enabled(False)
        torch.set_default_dtype(torch.float64)
        np.seterr(all="raise")

    def pay(self, action):
        assert Path.cwd().name == "simulator" and not torch.is_grad_enabled()
        assert torch.ones(1).dtype == torch.float64
        torch.default_generator.manual_seed(0)
        return super().pay(action)


@pytest.mark.parametrize(
    "env",
    [
        Fitting,
        variant(action_mask=lambda self, player: [0, 1]),
        stepping(lambda seen, reward, *rest: (seen, np.array([reward]), *rest)),
        stepping(
            lambda seen, reward, over, *_: (
                seen[0],
                torch.tensor(reward),
                np.array([over]),
                0,
                None,
            )
        ),
        variant(observation_space=s.Discrete(2), show=lambda self: np.float64([self.sign])),
        variant(show=lambda self: np.float32([9 * self.sign])),
    ],
)
def test_it_passes_check_and_is_learned(env):
    assert passes_check(env) and learned(env, total_steps=1500) == 4


@pytest.mark.parametrize("debug", [True, False])
def test_an_environments_process_wide_state_stays_its_own(debug):
    Path("simulator").mkdir()
    before = Path.cwd(), torch.is_grad_enabled(), torch.get_default_dtype(), np.geterr()
    quick(Cue, run_dir="plain", workers=1)
    quick(Meddling, debug=debug, workers=1)
    assert same(weights(), weights("plain/last.safetensors")) and not summary()["failed_episodes"]
    assert not a3c.evaluate("run", 2, env=Meddling).failures and passes_check(Meddling)
    assert before == (Path.cwd(), torch.is_grad_enabled(), torch.get_default_dtype(), np.geterr())
    assert not list(Path("simulator").iterdir())


def test_global_generators_repeat_with_a_seed_and_differ_among_workers():
    class Dice(Cue):
        def show(self):
            draws = np.random.random(), random.random(), torch.rand(1).item()
            with Path(f"{os.getpid()}.draws").open("a") as file:
                print(*draws, file=file)
            return np.float32([sum(draws) / 3])

    states = np.random.get_state()[1].tolist(), random.getstate()
    for name in "ab":
        quick(Dice, algo="a2c", run_dir=name, debug=name == "a")
    assert same(weights("a/last.safetensors"), weights("b/last.safetensors"))
    assert states == (np.random.get_state()[1].tolist(), random.getstate())
    earlier = set(Path().glob("*.draws"))
    quick(Dice, workers=2, debug=False)
    firsts = [f.read_text().split()[:3] for f in set(Path().glob("*.draws")) - earlier]
    assert len(firsts) == 3 and len({*np.ravel(firsts)}) == 9


@pytest.mark.parametrize("debug", [True, False])
def test_an_environment_that_can_exist_only_once_is_checked_trained_and_scored(debug):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    class Rig(Cue):
        def __init__(self):
            self.link = socket.create_server(("127.0.0.1", port))

        def close(self):
            self.link.close()

    options = {"target_return": 4, "stop_when_solved": True, "eval_every": 0.05}
    assert passes_check(Rig) and learned(Rig, debug=debug, total_steps=10**6, **options) == 4
    assert (summary()["stop_reason"], summary()["restarts"]) == ("solved", 0)
    assert metrics(source="test")


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_an_integer_action_without_bounds_is_in_the_tasks_own_units(dtype):
    env = variant(
        action_space=s.Box(-np.inf, np.inf, (1,), dtype),
        pay=lambda self, action: -abs(float(action[0]) - 2),
    )
    assert learned(env, total_steps=14_000) == 0


class Colour(enum.Enum):
    RED = 1


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (variant(reset=lambda self, **k: Cue.reset(self, **k)[0]), r"reset.*\(observation, info\)"),
        (variant(reset=lambda self: Cue.reset(self)), r"reset\(self, \*, seed=None"),
        (stepping(lambda *result: result[:4]), "step should return .*truncated"),
        (stepping(lambda seen, _, *rest: (seen, [1, 2], *rest)), "reward .* one number"),
        (stepping(lambda seen, _, *rest: (seen, None, *rest)), "reward .* one number"),
        (stepping(lambda *r: (*r[:4], {"action_mask": [1, 0]})), "mask from step, but not"),
        (variant(action_mask=property(lambda s: [1, 0] if s.time else None)), "but not from reset"),
        (lambda: gym.wrappers.FlattenObservation(InObservation()), "wrapper hides the action mask"),
        (variant(action_masks=[0, -np.inf]), "1 where legal"),
        (variant(show=lambda self: np.array([1j])), "real numbers"),
        (variant(observation_space=s.Discrete(2), show=lambda self: 0.5), "value 0.5, which"),
        (
            variant(
                observation_space=s.Box(0, 255, (20, 20), np.uint8),
                show=lambda self: np.full((20, 20), 0.25 * (self.time > 2)),
            ),
            "observation has the value 0.25, which its space",
        ),
        (variant(action_space=s.Dict([(Colour.RED, s.Discrete(2))])), "key <Colour.RED: 1>"),
    ],
)
def test_check_and_training_name_the_same_cause_and_nothing_is_restarted(env, cause):
    def failure_of_check():
        raise a3c.UsageError(
            *examine({"env": env, "debug": True, "max_episode_length": 9}).problems
        )

    for attempt in (failure_of_check, lambda: quick(env, debug=False, workers=1)):
        with pytest.raises((a3c.UsageError, a3c.RunFailed), match=cause):
            attempt()
    assert not Path("run").exists() or summary()["restarts"] == 0
