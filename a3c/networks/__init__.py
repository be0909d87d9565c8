"""Agents, and the pieces that they are built from. These names are public."""

from a3c.networks.action_values import ActorNetwork, Critics
from a3c.networks.actor_critic import ActorCritic, Outputs
from a3c.networks.agent import Agent, Decision, Tensors, for_playing
from a3c.networks.architecture import Architecture, EncoderTrunk, Trunk
from a3c.networks.cores import GRU, LSTM, Core, State
from a3c.networks.distributions import ILLEGAL, Beta, Categorical, Gaussian, PolicyTerms
from a3c.networks.encoders import Encoder, Inputs
from a3c.networks.feedback import ActionInput
from a3c.networks.grids import Grid
from a3c.networks.layers import Dense, Value, dense_layers, orthogonal
from a3c.networks.members import Members
from a3c.networks.memory import Hold, Memory, SmoothNoise
from a3c.networks.normalizer import LIMIT, NoveltyNormalizer, Spread, Statistics
from a3c.networks.preprocessing import PreprocessingAgent
from a3c.networks.q_agent import QAgent
from a3c.networks.q_network import POLICY_QUANTILES, QDesign, certain, chosen, legal, midpoints

__all__ = [
    "GRU",
    "ILLEGAL",
    "LIMIT",
    "LSTM",
    "POLICY_QUANTILES",
    "ActionInput",
    "ActorCritic",
    "ActorNetwork",
    "Agent",
    "Architecture",
    "Beta",
    "Categorical",
    "Core",
    "Critics",
    "Decision",
    "Dense",
    "Encoder",
    "EncoderTrunk",
    "Gaussian",
    "Grid",
    "Hold",
    "Inputs",
    "Members",
    "Memory",
    "NoveltyNormalizer",
    "Outputs",
    "PolicyTerms",
    "PreprocessingAgent",
    "QAgent",
    "QDesign",
    "SmoothNoise",
    "Spread",
    "State",
    "Statistics",
    "Tensors",
    "Trunk",
    "Value",
    "certain",
    "chosen",
    "dense_layers",
    "for_playing",
    "legal",
    "midpoints",
    "orthogonal",
]
