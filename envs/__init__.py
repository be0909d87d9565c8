"""Tasks under the ids `a3c/...`. They need Gymnasium and nothing else of this project."""

from gymnasium import register

register("a3c/Recall-v0", f"{__name__}.recall:Recall", reward_threshold=0.95)
