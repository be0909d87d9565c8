"""A user's own task and encoder, as some of the runs beside this file name them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from torch import nn


class Plant(gym.Env):
    """Has a constant, a tiny and an offset reading, a mask in its observation, and Dict actions."""

    observation_space = spaces.Dict(
        readings=spaces.Box(-np.inf, np.inf, (4,), np.float64), action_mask=spaces.MultiBinary(3)
    )
    action_space = spaces.Dict([("valve", spaces.Box(0, 2, (1,))), ("mode", spaces.Discrete(3))])

    def __init__(self, pay=(1,)):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(), {}

    def step(self, action):
        reward = self.pay[0] * (action["mode"] - action["valve"].item())
        return self.observe(), reward, False, False, {}

    def observe(self):
        readings = [9.81, 0, 1e6, 0] + self.np_random.normal(size=4) * [0, 1e-6, 1, 1]
        return {"readings": readings, "action_mask": np.eye(3, dtype=np.int8)[0]}


class Encoder(nn.Sequential):
    def __init__(self, shapes):
        super().__init__(nn.Linear(shapes["vector"][0], 6), nn.LayerNorm(6))

    def forward(self, inputs):
        return super().forward(inputs["vector"])


gym.register("Plant-v0", Plant, max_episode_steps=10)
