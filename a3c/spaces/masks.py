"""Action masks, from each of the forms that tasks give them in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, MultiBinary, Tuple

from a3c.errors import UsageError
from a3c.spaces.structure import categories, leaves

KEY = "action_mask"  # in `info`, or in a Dict observation


def flat_masks(masks: Sequence[Any], space: Space, size: int) -> np.ndarray:  # [B, size] bool
    """Which values of each discrete choice are legal, from flat or nested masks."""
    values = np.array([_sized(mask, space, size) for mask in masks])
    legal = values.astype(bool)
    if (strange := legal != values).any():
        shown = values[strange.any(1)][0]
        raise UsageError(f"the action mask should be 1 where legal and else 0, not {shown!s:.80}")
    return legal


def _sized(mask: Any, space: Space, size: int) -> np.ndarray:
    if type(mask) is np.ndarray and mask.shape == (size,):
        return mask
    try:
        values = _flat(mask, space)
    except (LookupError, TypeError, ValueError) as error:
        raise UsageError(f"the action mask does not fit {space}: {error}") from None
    if len(values) != size:
        raise UsageError(
            f"the action mask has {len(values)} entries, but {space} needs {size}: one for each "
            "value of each discrete choice"
        )
    return values


def _flat(mask: Any, space: Space) -> np.ndarray:
    if isinstance(space, Box):
        return np.zeros(0)
    if mask is None:  # as in `Space.sample`, anything goes
        sizes = [categories(x)[0].sum() for _, x in leaves(space, "") if not isinstance(x, Box)]
        return np.ones(sum(sizes))
    if isinstance(space, Dict) and isinstance(mask, Mapping):
        if strange := mask.keys() - space.spaces.keys():
            raise KeyError(strange.pop())
        return np.concatenate([_flat(mask.get(k), child) for k, child in space.spaces.items()])
    if isinstance(space, Tuple) and isinstance(mask, list | tuple) and not np.isscalar(mask[0]):
        return np.concatenate(list(map(_flat, mask, space.spaces, strict=True)))
    values = _numbers(mask)
    # In `MultiBinary.sample`'s form, 0 and 1 are the only legal value and 2 allows both.
    binary = isinstance(space, MultiBinary) and values.dtype.kind in "iu"
    if binary and len(values) == np.prod(space.shape or ()) and values.max() <= 2:
        return np.stack([values != 1, values != 0], 1).ravel()
    return values


def _numbers(mask: Any) -> np.ndarray:
    if isinstance(mask, list | tuple) and not all(map(np.isscalar, mask)):
        return np.concatenate(list(map(_numbers, mask)))
    return np.asarray(mask.cpu() if hasattr(mask, "cpu") else mask).ravel()
