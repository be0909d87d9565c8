"""A few seconds of a model's play, for the README."""

from pathlib import Path

import tyro
from PIL import Image

import a3c


def main(model: Path, gif: Path, /, seed: int = 0, start: int = 60, steps: int = 450) -> None:
    policy = a3c.load(model)
    env, frames = policy.make_env(render_mode="rgb_array"), []
    observation, _ = env.reset(seed=seed)
    for step in range(start + steps):
        observation, _, terminated, truncated, _ = env.step(policy.act(observation))
        if step >= start and step % 3 == 0:
            frames.append(Image.fromarray(env.render()).reduce(2).quantize(24))
        if terminated or truncated:
            break
    milliseconds = 3000 / env.metadata["render_fps"]
    frames[0].save(gif, save_all=True, append_images=frames[1:], duration=milliseconds, loop=0)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
