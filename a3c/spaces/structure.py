"""Walking nested spaces, and writing them as JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from a3c.errors import UsageError

Leaf = Box | Discrete | MultiBinary | MultiDiscrete
type KeyPath = tuple[str | int, ...]


def leaves(space: Space, role: str, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Leaf]]:
    """The array-like spaces inside `space`, each with the keys that lead to it."""
    if isinstance(space, Dict | Tuple):
        children = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        for key, child in children:
            yield from leaves(child, role, (*path, key))
    elif isinstance(space, Leaf):
        yield path, space
    else:
        raise UsageError(
            f"{label(role, path)} is a {type(space).__name__} space, which is not supported; "
            "use a wrapper to drop it or to make it a Box, Discrete, MultiDiscrete or MultiBinary"
        )


def label(role: str, path: KeyPath) -> str:
    return role + "".join(f"[{key!r}]" for key in path)


def pick(value: Any, path: KeyPath) -> Any:
    for key in path:
        value = value[key]
    return value


def assemble(space: Space, values: Iterator[Any]) -> Any:
    """The member of `space` whose leaves are `values`, in the order of `leaves`."""
    if isinstance(space, Dict):
        return {key: assemble(child, values) for key, child in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(assemble(child, values) for child in space.spaces)
    return next(values)


def categories(space: Discrete | MultiDiscrete | MultiBinary) -> tuple[np.ndarray, np.ndarray]:
    """For each element of a discrete space, its number of values and its lowest."""
    if isinstance(space, MultiBinary):
        size = int(np.prod(space.shape))
        return np.full(size, 2), np.zeros(size, np.int64)
    sizes = space.n if isinstance(space, Discrete) else space.nvec
    return np.ravel(sizes).astype(np.int64), np.ravel(space.start).astype(np.int64)


def layout(space: Space) -> str:
    """A space in words, without the bounds of its boxes."""
    return ", ".join(
        (f"{label('', path)} " if path else "")
        + (f"Box{leaf.shape}" if isinstance(leaf, Box) else " ".join(str(leaf).split()))
        for path, leaf in leaves(space, "observation")
    )


def describe(space: Space) -> dict[str, Any]:
    """A space as plain data."""
    data: dict[str, Any]
    if isinstance(space, Dict):
        return {"kind": "Dict", "items": [[k, describe(v)] for k, v in space.spaces.items()]}
    if isinstance(space, Tuple):
        return {"kind": "Tuple", "items": [describe(child) for child in space.spaces]}
    if isinstance(space, MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, Discrete):
        data = {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    elif isinstance(space, MultiDiscrete):
        data = {"kind": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    else:
        assert isinstance(space, Box)
        data = {"kind": "Box", "shape": space.shape}
        for name, bound in (("low", space.low), ("high", space.high)):
            data[name] = bound.flat[0].item() if np.unique(bound).size == 1 else bound.tolist()
    return data | {"dtype": str(space.dtype)}


def restore(data: dict[str, Any]) -> Space:
    """The space that `describe` gave `data` for."""
    match data["kind"]:
        case "Dict":
            return Dict([(key, restore(child)) for key, child in data["items"]])
        case "Tuple":
            return Tuple([restore(child) for child in data["items"]])
        case "MultiBinary":
            return MultiBinary(data["n"])
        case "Discrete":
            wide = {} if data["dtype"] == "int64" else {"dtype": data["dtype"]}
            return Discrete(data["n"], start=data["start"], **wide)
        case "MultiDiscrete":
            return MultiDiscrete(data["n"], dtype=data["dtype"], start=data["start"])
        case "Box":
            low, high = (np.full(data["shape"], data[k], data["dtype"]) for k in ("low", "high"))
            return Box(low, high, dtype=data["dtype"])
    raise ValueError(f"unknown kind of space {data['kind']!r}")
