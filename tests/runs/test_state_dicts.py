"""The reader of `.dat` files, on whole, damaged, foreign and hostile ones."""

import io
import os
import pickle
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from a3c.errors import UsageError
from a3c.runs.state_dicts import MAX_BYTES, read_state_dict

PATH = Path("old.dat")
both_formats = pytest.mark.parametrize("zipped", [False, True])


def saved(state, zipped):
    torch.save(state, file := io.BytesIO(), _use_new_zipfile_serialization=zipped)
    return file.getvalue()


def read(data):
    PATH.write_bytes(data)
    return read_state_dict(PATH)


@both_formats
@given(
    st.lists(st.integers(1, 4), max_size=3),
    st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64]),
)
def test_tensors_views_and_parameters_come_back_equal(zipped, shape, dtype):
    whole = torch.randn(3, *shape, 2).to(dtype)
    state = torch.nn.Linear(2, 3).state_dict(keep_vars=True)
    state.update(whole=whole, again=whole, turned=whole.mT, part=whole[1:, ..., 1])
    expected = {name: tensor.detach().float() for name, tensor in state.items()}
    torch.testing.assert_close(read(saved(state, zipped)), expected, rtol=0, atol=0)


SMALL = {"a": torch.arange(4.0).view(2, 2), "b": torch.ones(3)}


@both_formats
@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_file_is_refused(zipped, place):
    data = saved(SMALL, zipped)
    with pytest.raises(UsageError, match=r"old\.dat is damaged"):
        read(data[: int(place * len(data))])


@both_formats
def test_a_flipped_bit_is_refused_or_changes_no_more_than_itself(zipped):
    """Only the zipped format has checksums."""
    data, refusals = saved(SMALL, zipped), 0
    for place in range(len(data)):
        flipped = bytearray(data)
        flipped[place] ^= 1 << place % 8
        try:
            found = read(flipped)
        except UsageError as error:
            assert str(error).startswith("old.dat") and "\n" not in str(error)
            refusals += 1
        else:
            assert sum(map(torch.numel, found.values())) <= 7
            assert not zipped or all(map(torch.equal, found.values(), SMALL.values(), strict=True))
    assert refusals > len(data) / 4


@given(st.sampled_from([b"", b"PK\3\4", b"\x80\x02", saved({}, False)[:100]]), st.binary())
def test_a_foreign_file_is_refused(start, rest):
    with pytest.raises(UsageError, match=r"old\.dat is (damaged|not a plain)"):
        read(start + rest)


@given(st.sampled_from([b"K\x07", b"K\x01", b"K\x00"]), st.integers(2**20, 2**70), st.booleans())
def test_an_absurd_size_stride_or_offset_is_refused(number, absurd, negative):
    head, mark, state = saved({"w": torch.ones(7)}, False).partition(b"FloatStorage")
    place = state.rindex(number, 0, state.index(b"OrderedDict"))
    opcode = pickle.dumps(-absurd if negative else absurd, 2)[2:-1]
    with pytest.raises(UsageError, match="is damaged"):
        read(head + mark + state[:place] + opcode + state[place + 2 :])


def test_a_small_file_cannot_ask_for_much_memory_or_time():
    whole = zipfile.ZipFile(io.BytesIO(saved({"w": torch.zeros(10**7)}, True)))
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in whole.namelist():
            archive.writestr(name, whole.read(name))
    tree = ()
    for _ in range(60):
        tree = (tree, tree)
    keyed = saved({"k": 1}, False).replace(b"X\x01\0\0\0k", pickle.dumps(tree, 2)[2:-1])
    for data in (bomb.getvalue(), keyed, saved({"w": torch.ones(1).expand(10**12)}, False)):
        with pytest.raises(UsageError, match=r"more weights than it holds|names to weights"):
            read(data)
    os.truncate(PATH, MAX_BYTES + 1)
    with pytest.raises(UsageError, match="over 256 MB"):
        read_state_dict(PATH)


@both_formats
def test_nothing_is_run_or_imported(zipped, monkeypatch):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    Path("bait.py").write_text("open('sprung', 'w')")
    monkeypatch.syspath_prepend(".")
    trap = saved({"w": Trap()}, zipped)
    for data in (trap, trap.replace(b"posix\nmkdir", b"bait\nmkdirs")):
        with pytest.raises(UsageError):
            read(data)
    with pytest.raises(UsageError, match=r"names 'posix\.mkdir'"):
        read(trap)
    assert not Path("sprung").exists() and "bait" not in sys.modules
