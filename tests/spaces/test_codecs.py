import enum
import json

import numpy as np
import pytest
from gymnasium import spaces as s
from hypothesis import given
from hypothesis import strategies as st

from a3c.errors import UsageError
from a3c.literals import strict_json
from a3c.spaces import Spaces
from a3c.spaces.actions import ActionCodec
from a3c.spaces.observations import ObservationCodec


class Side(enum.StrEnum):
    LEFT = "left"


shapes = st.sampled_from([(), (1,), (3,), (2, 2)])
bounds = st.sampled_from([(-1, 1), (0, 0.4), (-np.inf, np.inf), (2, np.inf), (-np.inf, -3), (5, 5)])
leaves = st.one_of(
    st.builds(lambda b, shape: s.Box(*b, shape), bounds, shapes),
    st.builds(lambda shape: s.Box(-2, 7, shape, np.int16), shapes),
    st.builds(
        lambda kind: s.Box(-np.inf, np.inf, (2,), kind), st.sampled_from([np.int32, np.int64])
    ),
    st.builds(s.Discrete, st.integers(1, 4), start=st.integers(-2, 2)),
    st.builds(lambda n: s.MultiDiscrete([[n, 3]], start=[[-1, 5]]), st.integers(1, 4)),
    st.builds(s.MultiBinary, st.sampled_from([1, 3, (2, 2)])),
)
spaces = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(s.Tuple)
        | st.dictionaries(
            st.sampled_from(["z", "a", 3, (1, "b"), None, np.int64(2), Side.LEFT]),
            inner,
            min_size=1,
        ).map(lambda items: s.Dict(list(items.items())))
    ),
    max_leaves=5,
)


@given(spaces)
def test_a_space_survives_json_with_its_order(space):
    restored = Spaces.from_json(json.loads(strict_json(Spaces(space, space).to_json())))
    assert restored.action_space == space and restored.same_order(Spaces(space, space))


@given(spaces, st.sampled_from([0.5, 1e6]))
def test_every_decoded_action_is_legal(space, spread):
    codec, random = ActionCodec(space), np.random.default_rng(0)
    arrays = {
        "discrete": random.integers(0, np.array(codec.sizes, int), (5, len(codec.sizes))),
        "continuous": random.normal(0, spread, (5, len(codec.bounded))).astype(np.float32),
    }
    assert all(action in space for action in codec.decode(arrays))


@given(spaces)
def test_observations_that_differ_are_encoded_differently(space):
    space.seed(0)
    samples = [space.sample() for _ in range(6)]
    vectors = ObservationCodec(space).encode(samples)["vector"]
    flat = [s.flatten(space, sample) for sample in samples]
    for ours, theirs in zip(vectors, flat, strict=True):
        assert (ours == vectors[0]).all() == (theirs == flat[0]).all()


def test_unit_actions_span_uneven_bounds():
    codec = ActionCodec(s.Box(np.float32([-1, 0, -np.inf]), np.float32([3, 0.5, np.inf])))
    unit = np.array([[-1, -1, -9], [0, 0, 0], [1, 9, 9]], np.float32)
    assert codec.decode({"continuous": unit}).tolist() == [[-1, 0, -9], [1, 0.25, 0], [3, 0.5, 9]]


@pytest.mark.parametrize(
    ("shape", "arrange"),
    [
        ((24, 32, 6), lambda x: x),
        ((6, 24, 32), lambda x: x.transpose(2, 0, 1)),
        ((2, 24, 32, 3), lambda x: np.stack([x[..., :3], x[..., 3:]])),
        ((2, 3, 24, 32), lambda x: x.transpose(2, 0, 1).reshape(2, 3, 24, 32)),
    ],
)
def test_images_in_any_order_become_channels_last_bytes(shape, arrange):
    image = np.random.default_rng(0).integers(0, 256, (24, 32, 6), np.uint8)
    encoded = ObservationCodec(s.Box(0, 255, shape, np.uint8)).encode([arrange(image)])["image0"]
    assert encoded.dtype == np.uint8 and (encoded[0] == image).all()


@pytest.mark.parametrize(
    "mask",
    [
        np.int8([0, 1, 1, 0, 0]),
        [False, True, True, False, False],
        {"a": np.int8([0, 1]), "b": None, "c": (np.int8([1, 0, 0]),)},
    ],
)
def test_masks_are_flat_or_nested_like_the_space(mask):
    codec = ActionCodec(s.Dict(a=s.Discrete(2), b=s.Box(0, 1), c=s.MultiDiscrete([3])))
    assert codec.encode_masks([mask]).tolist() == [[False, True, True, False, False]]
    with pytest.raises(UsageError, match=r"has 4 entries.*needs 5"):
        codec.encode_masks([np.ones(4)])


def test_other_spaces_and_stray_values_are_refused_by_name():
    with pytest.raises(UsageError, match=r"observation\['mission'\] is a Text space"):
        ObservationCodec(s.Dict(mission=s.Text(5)))
    with pytest.raises(UsageError, match=r"action\[1\] is a Sequence space"):
        ActionCodec(s.Tuple([s.Discrete(2), s.Sequence(s.Discrete(2))]))
    with pytest.raises(UsageError, match="outside its space"):
        ObservationCodec(s.Discrete(3, start=1)).encode([0])
