from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

import a3c
from a3c.runs import video
from tests.support import Clock, quick


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)


def frames(path):
    with pytest.importorskip("av").open(path) as file:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in file.decode(video=0)]


@pytest.mark.parametrize("env", ["CartPole-v1", "ALE/Pong-v5"])
def test_an_mp4_has_every_step_of_the_episodes_that_are_scored(env):
    pytest.importorskip("av")
    if env.startswith("ALE"):
        pytest.importorskip("ale_py")
    quick(env, total_steps=50, envs_per_worker=1, max_episode_length=40, eval_episodes=1)
    result = a3c.evaluate("run", 2, video="a: b.mp4")
    assert result.returns == a3c.evaluate("run", 2).returns
    film = frames("./a: b.mp4")
    assert len(film) == sum(result.lengths) and np.abs(film[0] - film[-1]).max() > 50


def test_a_gif_of_a_choice_network_lights_the_basis_that_acts():
    bases = [quick("a3c/Maze-v0", run_dir=name).run_dir for name in "ab"]
    quick("a3c/Maze-v0", basis=bases)
    a3c.evaluate("run", video="maze.gif", chooser="random", trace="trace.csv")
    choices = np.loadtxt("trace.csv", delimiter=",", skiprows=1, usecols=2, ndmin=1)
    gif, lit = Image.open("maze.gif"), []
    for index in range(gif.n_frames):
        gif.seek(index)
        corners = np.array(gif.convert("RGB"))[[256 + 10, 256 + 30], -2].min(1)
        lit += [corners.argmin()] * (gif.info["duration"] // 200)  # equal frames are joined
    assert lit == choices.tolist() and set(lit) == {0, 1}


def test_a_failed_recording_leaves_an_older_file_as_it_was(monkeypatch):
    quick("a3c/Catch-v0")
    Path("old.gif").write_text("mine")
    monkeypatch.setattr(video, "MOST_GIF_FRAMES", 5)
    with pytest.raises(a3c.UsageError, match="5 frames at most"):
        a3c.evaluate("run", video="old.gif")
    assert Path("old.gif").read_text() == "mine" and not list(Path().glob(".*.part"))


def test_render_draws_each_step_for_a_person(monkeypatch):
    quick()
    with pytest.raises(a3c.UsageError, match="needs a display"):
        a3c.evaluate("run", render=True)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    modes, kind = [], type(gym.make("CartPole-v1").unwrapped)
    monkeypatch.setattr(kind, "render", lambda env: modes.append(env.render_mode))
    (length,) = a3c.evaluate("run", render=True).lengths
    assert len(modes) > length and set(modes) == {"human"}


def test_a_function_gives_its_own_pictures_or_is_told_how():
    quick("a3c/Catch-v0")
    for env in (
        lambda render_mode=None: gym.make("a3c/Catch-v0", render_mode=render_mode),
        lambda: gym.make("a3c/Catch-v0", render_mode="rgb_array"),
    ):
        a3c.evaluate("run", env=env, video="catch.gif")
        assert Image.open("catch.gif").size == (256, 256)
    quick(Clock, run_dir="clock")
    with pytest.raises(a3c.UsageError, match="should take render_mode"):
        a3c.evaluate("clock", env=Clock, video="clock.gif")


def test_a_value_map_is_drawn_for_vin_alone():
    quick("a3c/Maze-v0", algo="imitation", model="vin", run_dir="vin")
    a3c.evaluate("vin", 1, value_map="plan.png")
    assert np.array(Image.open("plan.png")).std() > 30
    with pytest.raises(a3c.UsageError, match="--model vin"):
        a3c.evaluate(quick().run_dir, value_map="plan.png")


@pytest.mark.parametrize("rate", [15, 30, 50])
def test_a_gif_lasts_as_long_as_its_steps(rate):
    with video.video_file("a.gif", rate) as add:
        for shade in range(2 * rate):
            add(Image.new("RGB", (2, 2), (shade, 255 * (shade // 2 % 2), 255 * (shade % 2))))
    frames = ImageSequence.Iterator(Image.open("a.gif"))
    assert sum(frame.info["duration"] for frame in frames) == 2000
