"""The settings of each learning method."""

from a3c.settings.methods import actor_critic, value
from a3c.settings.methods.base import Method

__all__ = ["METHODS", "Method"]

METHODS: dict[str, type[Method]] = {
    "a3c": actor_critic.A3CSettings,
    "a2c": actor_critic.A2CSettings,
    "ppo": actor_critic.PPOSettings,
    "daac": actor_critic.DAACSettings,
    "nstep-q": value.NStepQSettings,
    "dqn": value.DQNSettings,
    "bootstrapped-dqn": value.BootstrappedSettings,
    "iqn": value.IQNSettings,
    "eqn": value.EQNSettings,
    "hdqn": value.HDQNSettings,
    "ddpg": value.DDPGSettings,
    "imitation": actor_critic.ImitationSettings,
}
