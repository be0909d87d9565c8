"""The Python interface, which the command line also goes through."""

from a3c.api.evaluation import evaluate
from a3c.api.importing import import_classic
from a3c.api.policy import Policy, load
from a3c.api.training import train

__all__ = ["Policy", "evaluate", "import_classic", "load", "train"]
