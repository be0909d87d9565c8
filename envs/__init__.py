"""Tasks under the ids `a3c/...`. They need Gymnasium and nothing else of this project."""

from gymnasium import register

register("a3c/Recall-v0", f"{__name__}.recall:Recall", reward_threshold=0.95)
register("a3c/Doors-v0", f"{__name__}.doors:Doors", reward_threshold=0.95)
register("a3c/Mirror-v0", f"{__name__}.mirror:Mirror", reward_threshold=19)

COURSES: dict[str, dict[str, float]] = {
    "Stumps": {"stairs": 0, "pits": 0},
    "Stairs": {"stumps": 0, "pits": 0},
    "Pits": {"stumps": 0, "stairs": 0},
    "StumpHeavy": {"stumps": 3},
    "Mix": {},
    "Labelled": {"labelled": True},
}
for _name, _keywords in COURSES.items():
    register(
        f"a3c/Walker{_name}-v0",
        f"{__name__}.walker_course:WalkerCourse",
        kwargs=_keywords,
        max_episode_steps=2000,
        reward_threshold=300,
    )
