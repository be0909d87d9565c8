"""`--algo auto`."""

import tomllib
from pathlib import Path

import pytest

import a3c
from a3c.api.origins import fresh_origin
from a3c.experience.speed import Speed
from tests.commands import command
from tests.support import quick


def method(env, **options):
    settings = fresh_origin({"env": env, "algo": "auto", "workers": 2} | options, None).settings
    return settings.algo + "+her" * settings.own.get("her", False)


@pytest.fixture
def step_seconds(monkeypatch):
    return lambda s: monkeypatch.setattr("a3c.experience.task.timed", lambda _: Speed(s, s))


@pytest.mark.parametrize(
    ("env", "seconds", "options", "expected"),
    [
        ("CartPole-v1", 1e-5, {}, "a3c"),
        ("CartPole-v1", 0.01, {}, "dqn"),
        ("Pendulum-v1", 0.01, {}, "sac"),
        ("a3c/BitFlip-v0", 1e-5, {}, "dqn+her"),
        ("a3c/BitFlip-v0", 0.01, {"her": "false"}, "dqn"),
        # A method must take the user's settings.
        ("CartPole-v1", 0.01, {"aux": "rnd"}, "a3c"),
        ("CartPole-v1", 1e-5, {"prioritized": True}, "dqn"),
        # A repeatable run depends on no timing.
        ("CartPole-v1", 0.01, {"workers": 1}, "a3c"),
        ("CartPole-v1", 0.01, {"workers": 1, "max_time": 5}, "dqn"),
    ],
)
def test_the_pick(env, seconds, options, expected, step_seconds):
    step_seconds(seconds)
    assert method(env, **options) == expected


def test_the_pick_is_said_and_recorded_and_holds_on_resuming_and_loading():
    flags = "--env a3c/BitFlip-v0 --algo AUTO --debug --total-steps 50 --warm-up 10 --run-dir run"
    assert "auto picks dqn with --her, as the task has goals" in command(*flags.split()).stdout
    config = tomllib.loads(Path("run/config.toml").read_text())
    assert (config["algo"], config["her"]) == ("dqn", True)
    assert a3c.train(resume="run", algo="auto", total_steps=300, debug=True, quiet=True).steps > 299
    loaded = fresh_origin({"load": "run", "algo": "auto"}, None).settings
    assert (loaded.algo, loaded["her"]) == ("dqn", True)


@pytest.mark.parametrize(("options", "most"), [({}, 256), ({"replay_ratio": 8}, None)])
def test_a_slow_simulator_gets_more_updates_unless_the_ratio_is_given(options, most, step_seconds):
    step_seconds(0.01)
    origin = fresh_origin({"env": "CartPole-v1", "algo": "auto", "max_time": 9} | options, None)
    assert origin.settings["max_replay_ratio"] == most


def test_the_reason_names_a_setting_that_ruled_out_the_first_choice(step_seconds):
    step_seconds(0.01)
    given = {"env": "CartPole-v1", "algo": "auto", "max_time": 9, "aux": "rnd"}
    assert "--aux does not apply" in fresh_origin(given, None).note


@pytest.mark.parametrize(("env", "told"), [("a3c/BitFlip-v0", True), ("CartPole-v1", False)])
def test_the_default_method_says_when_auto_would_differ(env, told, capsys):
    quick(env, quiet=False, total_steps=10)
    assert ("--algo auto would pick" in capsys.readouterr().out) == told
